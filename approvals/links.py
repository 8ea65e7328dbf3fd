"""The address that people reach the server at."""

from pathlib import Path

from django.conf import settings


def absolute(path: str) -> str:
    return f"{public_url()}{path}"


def public_url() -> str:
    """SAYSO_URL, or else where the server last listened, so that commands print links that work."""
    if settings.SAYSO_URL:
        return str(settings.SAYSO_URL)
    try:
        return _address_file().read_text(encoding="utf-8")
    except FileNotFoundError:
        return "http://127.0.0.1:8000"


def remember_address(url: str) -> None:
    _address_file().write_text(url, encoding="utf-8")
    settings.SAYSO_URL = settings.SAYSO_URL or url


def _address_file() -> Path:
    return Path(settings.SAYSO_HOME) / "address"
