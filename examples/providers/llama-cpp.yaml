# llama.cpp: llama-server -m MODEL.gguf -a local -c 8192 --jinja --api-key "$LLAMA_KEY"

providers:
  - {name: llama-cpp, base_url: "http://127.0.0.1:8080/v1", api_key_env: LLAMA_KEY, concurrency: 1, idle_timeout: 300}

models: # dollars per million tokens
  - {name: local, provider: llama-cpp, model: local, context_tokens: 8192}

assistants:
  - {name: helper, model: local}
