# OpenRouter. The prices are examples: check them.

providers:
  - {name: openrouter, base_url: "https://openrouter.ai/api/v1", api_key_env: OPENROUTER_API_KEY, concurrency: 8}

models: # dollars per million tokens
  - {name: sonnet, provider: openrouter, model: anthropic/claude-sonnet-4.5, context_tokens: 200000, input_price: 3, output_price: 15}
  - {name: flash, provider: openrouter, model: google/gemini-2.5-flash, context_tokens: 200000, input_price: 0.3, output_price: 2.5}

assistants:
  - {name: helper, model: sonnet, fallbacks: [flash], summary_model: flash}
