# A multiplayer game. Try it here:
#
#   worker publish --wait events.jsonl
#   query top points --with players
#   query top fastest_lap --group harbour
#   query distinct visitors --period all
events:
  time: time
  id: id # a client that retries is counted once

views:
  # All-time, weekly and daily boards. Whoever reaches a score first ranks higher.
  points:
    kind: leaderboard
    where: {type: score}
    member: user
    value: points
    decimals: 0
    ties: first
    periods: [all, week, day]
    keep: {day: 35d} # the sample is older, so its events are late for the daily board only

  # Each player's best time, on a board for each track.
  fastest_lap:
    kind: leaderboard
    where: {type: lap}
    member: user
    value: seconds
    combine: min
    order: asc
    by: track

  # Any event is a sign of life. Players' clocks are not trusted with it.
  online:
    kind: presence
    member: user
    ttl: 60s
    leave: {type: logout}
    clock: received

  # Distinct players by hour, day, month or any range, within 2%.
  visitors:
    kind: distinct
    member: user
    tolerance: 2%

  # Display names, for `query top points --with players`.
  players:
    kind: profile
    where: {type: login}
    member: user
    fields: [name, country]
