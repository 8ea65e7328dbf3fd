# Ollama. It cuts a long prompt without a word, so start it with OLLAMA_CONTEXT_LENGTH=8192, and run `sayso doctor`.

providers:
  - {name: ollama, base_url: "http://127.0.0.1:11434/v1", concurrency: 1, idle_timeout: 300}

models: # dollars per million tokens
  - {name: qwen, provider: ollama, model: "qwen3:8b", context_tokens: 8192}

assistants:
  - {name: helper, model: qwen}
