# A support assistant on a local model, in front of a shop's own HTTP back end. The people are made up.
# Change the two addresses, then: sayso apply examples/shop.yaml

users:
  - {username: ana, roles: [reviewer], groups: [finance]}
  - {username: ben, roles: [reviewer], groups: [finance]}
  - {username: support-bot, roles: [requester]}

providers:
  - {name: local, base_url: "http://127.0.0.1:8080/v1", api_key_env: LOCAL_KEY}

models: # prices are dollars per million tokens
  - {name: small, provider: local, model: smol, context_tokens: 8192, input_price: 0.28, output_price: 0.42}

tools:
  - name: look_up_order
    kind: http
    description: Look up an order.
    url: "http://127.0.0.1:9000/orders/{order}"
    method: GET
    risk: low
    read_only: true
    parameters:
      type: object
      properties:
        order: {type: string}
      required: [order]
      additionalProperties: false

  - name: refund
    kind: http
    title: Refund {amount} on {order}
    description: Refund an order.
    url: "http://127.0.0.1:9000/orders/{order}/refund"
    headers:
      Authorization: {env: SHOP_AUTH}
    risk: high
    parameters:
      type: object
      properties:
        order: {type: string}
        amount: {type: number, exclusiveMinimum: 0}
      required: [order, amount]
      additionalProperties: false

assistants:
  - name: support
    model: small
    instructions: Help with orders. Look an order up before you refund it.
    tools: [look_up_order, refund, ask_person]
    max_steps: 40

rules:
  - {name: lookups, when: 'tool == "look_up_order"', then: allow}
  - {name: absurd refunds, when: 'tool == "refund" && args.amount > 10000', then: deny}
  - name: small refunds
    when: tool == "refund" && args.amount <= 20
    then: allow
    limit: {sum: args.amount, per: args.order, max: 100, window: 86400}
  - {name: large refunds, when: 'tool == "refund" && args.amount > 200', then: review, approvals: 2, group: finance}
