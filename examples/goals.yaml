# For: sayso compare examples/goals.yaml --assistant planner --strategies converse,plan,fanout

- Say which of the orders A-17, A-18 and A-19 cost the most.
- {goal: What does order A-17 cost?, expect: "42.50"}
- {goal: Refund order A-18., expect: /skipped|not (been )?refunded/}
