# Three ways to work on a larger goal, with the model and the tools of shop.yaml. Apply that first.

assistants:
  - name: planner
    strategy: plan
    model: small
    instructions: Help with orders. Look an order up before you act on it.
    tools: [look_up_order, refund]
    review_plan: true
    max_steps: 100

  - name: crowd
    strategy: fanout
    model: small
    instructions: Check orders, and report what you find.
    tools: [look_up_order]
    max_steps: 100

  - name: team
    strategy: orchestrate
    model: small
    temperature: 0.7
    instructions: Help with orders. Look an order up before you act on it.
    tools: [look_up_order, refund]
    planner: {temperature: 0.2, max_tokens: 1000}
    critic: {temperature: 0, max_tokens: 500, instructions: Each amount must come from a lookup.}
    max_steps: 100
