"""One call to an OpenAI-compatible provider."""

import asyncio
from typing import Any

import httpx

from agents.models import Model
from agents.providers.replies import ProviderError, Reply, error_message, read_reply
from approvals import canonical, limits
from approvals.outbound import MissingSecret, client_options, describe, secret_from
from approvals.text import redacted

CALL_SECONDS = 600
REPLY_BYTES = 16 * limits.MIB
_CHARACTERS_PER_TOKEN = 5  # generous, so that only a conversation that surely doesn't fit is refused


async def complete(model: Model, messages: list[dict[str, Any]], tools: list[dict[str, Any]]) -> Reply:
    prompt = {"model": model.model, "messages": messages} | ({"tools": tools} if tools else {})
    body = canonical.dumps(prompt, sort_keys=False)
    # Some servers would drop the start of the conversation without a word, and the instructions with it.
    if model.context_tokens and len(body) > model.context_tokens * _CHARACTERS_PER_TOKEN:
        raise ProviderError(f"The conversation no longer fits the {model.context_tokens:,} tokens of {model.name}.")
    provider = model.provider
    try:
        keys = [secret_from(provider.api_key_env)] if provider.api_key_env else []
        async with asyncio.timeout(CALL_SECONDS):
            status, reply = await _post(provider.base_url, body.encode(), keys)
    except MissingSecret as error:
        raise ProviderError(str(error)) from None
    except TimeoutError:
        raise ProviderError(f"The provider {provider.name} didn't answer within {CALL_SECONDS} seconds.") from None
    except httpx.HTTPError as error:
        raise ProviderError(f"The call to the provider {provider.name} failed: {describe(error)}") from None
    if status == 200:
        try:
            return read_reply(reply)
        except ProviderError as error:
            raise ProviderError(redacted(str(error), keys)) from None
    cause = error_message(redacted(reply.decode(errors="replace"), keys).encode())
    raise ProviderError(f"The provider {provider.name} answered {status}: {cause}")


async def _post(base_url: str, body: bytes, keys: list[str]) -> tuple[int, bytes]:
    url = httpx.URL(base_url)
    url = url.copy_with(path=url.path.rstrip("/") + "/chat/completions")
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {keys[0]}"} if keys else {})
    async with (
        httpx.AsyncClient(timeout=httpx.Timeout(None, connect=15), **client_options(base_url)) as client,
        client.stream("POST", url, content=body, headers=headers) as response,
    ):
        reply = bytearray()
        async for chunk in response.aiter_bytes():
            reply += chunk
            if len(reply) > REPLY_BYTES:
                raise ProviderError(f"The provider's reply is over the limit of {REPLY_BYTES:,} bytes.")
        return response.status_code, bytes(reply)
