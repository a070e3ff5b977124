# The configuration of format1.zip. Its windows are so long that nothing in it expires.
namespace: old
events: {time: time, id: id, id_horizon: 36000d}
views:
  points:  {kind: leaderboard, member: user, value: points, periods: [all, day], by: region, ties: dense}
  race:    {kind: leaderboard, member: user, value: points, combine: max, ties: first}
  seats:   {kind: counter, value: points, max_total: 20}
  online:  {kind: presence, member: user, ttl: 36000d, resolution: 1m, leave: {type: leave}, device: device}
  people:  {kind: distinct, member: user}
  feed:    {kind: recent, size: 2, fields: [user], where: {user: {not: null}}}
  players: {kind: set, member: user, max_members: 3}
  known:   {kind: seen, member: user, capacity: 100}
  cards:   {kind: profile, member: user, fields: [name]}
  timers:  {kind: due, member: user, at: time, cancel: {type: leave}}
  crowd:   {kind: leaderboard, member: visitor}
