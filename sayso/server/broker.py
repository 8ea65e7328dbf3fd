"""kombu's in-memory transport, woken by each message instead of polling once a second."""

import threading
import time
from queue import Empty
from typing import Any

from kombu.transport import memory

_arrival = threading.Condition()
_arrivals = 0


class Channel(memory.Channel):
    def _put(self, queue: str, message: Any, **options: Any) -> None:
        global _arrivals
        super()._put(queue, message, **options)
        with _arrival:
            _arrivals += 1
            _arrival.notify_all()


class Transport(memory.Transport):
    Channel = Channel

    def drain_events(self, connection: Any, timeout: float | None = None) -> None:
        deadline = time.monotonic() + (3600 if timeout is None else timeout)
        while True:
            seen = _arrivals  # read before looking, so that a message that lands in between isn't slept through
            try:
                self.cycle.get(self._deliver, timeout=timeout)
            except Empty:
                with _arrival:
                    if seen == _arrivals and not _arrival.wait(deadline - time.monotonic()):
                        raise TimeoutError from None
            else:
                return
