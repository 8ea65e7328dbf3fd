# The HolySheep gateway. The prices are that vendor's quoted 2026 prices per million output tokens. They are unchecked,
# and are used for input too. Edit them to match your bill.

providers:
  - {name: holysheep, base_url: "https://api.holysheep.ai/v1", api_key_env: HOLYSHEEP_API_KEY, rate: 50, burst: 100}

models: # dollars per million tokens
  - {name: gpt-4.1, aliases: [gpt], provider: holysheep, model: gpt-4.1, input_price: 8, output_price: 8}
  - {name: claude-sonnet-4.5, aliases: [claude], provider: holysheep, model: claude-sonnet-4.5, input_price: 15, output_price: 15}
  - {name: gemini-2.5-flash, aliases: [gemini], provider: holysheep, model: gemini-2.5-flash, input_price: 2.50, output_price: 2.50}
  - {name: deepseek-v3.2, aliases: [deepseek], provider: holysheep, model: deepseek-v3.2, input_price: 0.42, output_price: 0.42}

assistants:
  - {name: helper, model: gpt, fallbacks: [claude, gemini], summary_model: deepseek, daily_budget: 20}
