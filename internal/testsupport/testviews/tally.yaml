events: {time: time}
views:
  points:   {kind: leaderboard, where: {type: score}, member: user, value: points, periods: [all, day]}
  regional: {kind: leaderboard, where: {type: score}, member: user, value: points, by: region}
  visitors: {kind: distinct, where: {type: score}, member: user}
  revenue:  {kind: counter, where: {type: score}, value: points, periods: [day]}
  feed:     {kind: recent, where: {type: score}, size: 3, fields: [user]}
  players:  {kind: set, where: {type: score}, member: user, periods: [day], max_members: 100}
  known:    {kind: seen, where: {type: score}, member: user, capacity: 1000}
  names:    {kind: profile, where: {type: signup}, member: user, fields: [name]}
  trials:   {kind: due, where: {type: signup}, member: user, at: ends}
  online:   {kind: presence, where: {type: ping}, member: user, ttl: 1h, clock: received, history: {step: 1m}}
  audience: {kind: distinct, where: {type: score}, member: user, by: region}
