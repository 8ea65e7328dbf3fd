"""What calls to providers and to tools share: addresses, TLS, and secrets from the environment."""

import os
import ssl
from collections.abc import Iterable
from functools import cache

import httpx


class MissingSecret(Exception):
    pass


@cache
def tls() -> ssl.SSLContext:
    """Loading the certificates takes longer than a whole local call, so it is done once."""
    return httpx.create_ssl_context()


def check_url(url: str) -> str:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise ValueError(f"not a URL: {error}") from None
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise ValueError("it must start with http:// or https:// and a host")
    if parsed.userinfo:
        raise ValueError("it can't hold a name or a password; refer to a secret in the environment instead")
    if parsed.fragment:
        raise ValueError("it can't have a #fragment")
    return url


def secret_from(variable: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not value:
        raise MissingSecret(f"The environment variable {variable} is not set for the server.")
    if not (value.isascii() and value.isprintable()):
        raise MissingSecret(f"The environment variable {variable} holds characters that a header can't carry.")
    return value


def redacted(text: str, secrets: Iterable[str]) -> str:
    """For replies that echo a credential, whole or without its scheme."""
    for secret in secrets:
        for part in (secret, secret.rpartition(" ")[2]):
            if len(part) >= 6:  # anything shorter would blot out ordinary text
                text = text.replace(part, "[secret]")
    return text


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")
