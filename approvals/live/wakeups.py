"""Tells each web process that the audit log has grown. It is only a wake-up: a lost one costs a second."""

import asyncio
import logging
from functools import cache

from channels.layers import get_channel_layer

logger = logging.getLogger(__name__)

GROUP = "commits"


class Announcer:
    """Sends from the server's own loop: the in-memory layer can't wake a receiver from another thread."""

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._due = asyncio.Event()

    def announce(self) -> None:
        if self._loop and not self._due.is_set():
            self._loop.call_soon_threadsafe(self._due.set)

    async def run(self) -> None:
        self._due, self._loop = asyncio.Event(), asyncio.get_running_loop()
        try:
            while await self._due.wait():
                self._due.clear()
                try:
                    await get_channel_layer().group_send(GROUP, {"type": "commit"})
                except Exception as error:
                    logger.warning("Could not announce a commit: %s", error)
                    await asyncio.sleep(1)
        finally:
            self._loop = None


@cache
def announcer() -> Announcer:
    return Announcer()


def announce_commit() -> None:
    announcer().announce()
