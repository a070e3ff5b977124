# A shop's order lines, exported as CSV. Try it here:
#
#   worker publish --wait events.csv
#   query top customers
#   query count launch_offer
#   query due unshipped
timezone: Europe/London
events:
  time: time
  id: [order, line, status] # together they identify an event
  derive:
    amount: quantity * price

views:
  customers:
    kind: leaderboard
    where: {status: paid}
    member: customer
    value: amount
    decimals: 2
    periods: [all, month]

  revenue:
    kind: counter
    where: {status: paid}
    value: amount
    decimals: 2
    periods: [day, month, all]

  # Ten kettles at the launch price. A line that would pass the cap is refused
  # whole; a request to tally.submit is told so, and how many remain.
  launch_offer:
    kind: counter
    where: {status: paid, product: kettle}
    value: quantity
    decimals: 0
    max_total: 10

  # Orders by the date that they were promised for, until they are shipped.
  unshipped:
    kind: due
    member: order
    at: ship_by
    cancel: {status: shipped}
    max_members: 100000
