# What the rules in shop.yaml must do: sayso rules test examples/shop.tests.yaml

config: shop.yaml
tests:
  - {tool: look_up_order, arguments: {order: A-17}, expect: allow}
  - {tool: refund, arguments: {order: A-17, amount: 20}, expect: allow}
  - name: the sixth small refund on one order in a day
    tool: refund
    arguments: {order: A-17, amount: 20}
    earlier: {times: 5}
    expect: review
  - {tool: refund, arguments: {order: A-17, amount: 250}, expect: review, approvals: 2, groups: finance}
  - {tool: refund, arguments: {order: A-17, amount: 20000}, expect: deny}
