"""Where the server's own log goes, and what it leaves out."""

from typing import Any


def logging_settings() -> dict[str, Any]:
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        # Django warns of every 4xx with its path, and a sign-in link's path is its secret.
        # Apprise's warnings may hold a service's token. They go to the delivery log instead, without it.
        "loggers": {"django": {"handlers": [], "level": "ERROR"}, "apprise": {"propagate": False}},
    }
