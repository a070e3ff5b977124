# A web site's page views. Try it here:
#
#   worker publish --wait events.jsonl
#   query top pages
#   query distinct visitors --at 2026-03-09
#   query retention active --from 2026-03-09 --to 2026-03-12
timezone: America/New_York # days begin at midnight there
events:
  time: ts

views:
  # With no value, each event counts 1.
  pages:
    kind: leaderboard
    where: {path: {not: {prefix: /admin}}}
    member: path
    periods: [all, day]

  hits:
    kind: counter
    periods: [hour, minute, day]
    keep: {minute: 2d} # the sample is older, so its events are late for the minutes only

  # Ask for one country with --group, or for all of them without.
  visitors:
    kind: distinct
    member: visitor.id
    by: visitor.country

  # Exactly who was signed in each day, for overlap and retention.
  active:
    kind: set
    member: account
    periods: [day]
    max_members: 1000000

  # "Has this visitor ever been here?", in 19 MB for ten million of them.
  returning:
    kind: seen
    member: visitor.id
    capacity: 10000000

  errors:
    kind: recent
    where: {status: {gte: 500}}
    size: 100
    fields: [path, status]
