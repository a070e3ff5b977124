# Each view takes the events whose type is its name. In NOON_ZONE it is about noon, so no day ends during a test.
namespace: site
events: {time: time}
periods:
  cup: {every: 1w, from: "2026-10-08 10:00"}
views:
  best:
    kind: leaderboard
    where: {type: best}
    member: user
    value: points
    combine: max
    tiebreak: [{value: ms, order: asc}]
    fields: [replay]
    by: level
    overall: sum
  trending: {kind: leaderboard, where: {type: trending}, member: user, rolling: [1h, 7d]}
  seasons:  {kind: leaderboard, where: {type: seasons}, member: user, periods: [week, month, day, cup]}
  paris:    {kind: leaderboard, where: {type: paris}, member: user, periods: [hour], timezone: Europe/Paris}
  minutes:  {kind: counter, where: {type: paris}, periods: [minute], timezone: Europe/Paris}
  moving:   {kind: leaderboard, where: {type: moving}, member: user, periods: [day], by: region}
  cities:   {kind: leaderboard, where: {type: cities}, member: user, by: city}
  crowd:    {kind: leaderboard, where: {type: crowd}, member: user, value: points}
  visitors: {kind: distinct, where: {type: visits}, member: user, by: path}
  hits:     {kind: counter, where: {type: visits}, periods: [day], by: path}
  readers:  {kind: set, where: {type: visits}, member: user, periods: [day], by: path, max_members: 1000}
  quota:    {kind: counter, where: {type: quota}, periods: [all]}
  santiago: {kind: counter, where: {type: santiago}, periods: [day], timezone: America/Santiago}
  kept:     {kind: counter, where: {type: daily}, periods: [day], keep: 7d, timezone: NOON_ZONE}
  uniques:  {kind: distinct, where: {type: daily}, member: user, keep: 7d, timezone: NOON_ZONE}
  active:   {kind: set, where: {type: daily}, member: user, periods: [day], max_members: 1000, timezone: NOON_ZONE}
  closed:   {kind: counter, where: {type: closed}, periods: [day], close_after: 1h}
  tokyo:    {kind: due, where: {type: tokyo}, member: user, at: ends, timezone: Asia/Tokyo}
  jobs:     {kind: due, where: {type: jobs}, member: user, at: ends, cancel: {cancelled: true}}
  feed:     {kind: recent, where: {type: crowd}, size: 1000, fields: [user]}
  rooms:    {kind: presence, where: {type: rooms}, member: user, by: room, ttl: 1h, history: {step: 1m, keep: 30d}}
  devices:  {kind: seen, where: {type: rooms}, member: user, by: room, capacity: 1000}
  names:    {kind: profile, where: {type: names}, member: user, fields: [nickname, description]}
  badges:   {kind: profile, where: {type: names}, member: user, fields: [badge], by: region}
notifications:
  regulars: {view: quota, trigger: threshold, period: all, at: [2, 3]}
