"""Django on a fixed set of threads. Its own ASGI handler opens a thread and a database connection for each request."""

import asyncio
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

from a2wsgi.wsgi import Body, build_environ

from approvals.live.longpoll import Message, Receive, Send

_THREADS = 16


class Bridge:
    """An ordinary request crosses to its thread once and back once. a2wsgi's bridge crosses five times."""

    def __init__(self, django: Any) -> None:
        self._django, self._threads = django, ThreadPoolExecutor(_THREADS, thread_name_prefix="web")

    async def __call__(self, scope: Any, receive: Receive, send: Send) -> None:
        loop, first = asyncio.get_running_loop(), await receive()
        body = Body(loop, receive)  # type: ignore[arg-type]
        body.buffer += first.get("body", b"")
        body._has_more = first.get("more_body", False)

        def send_and_wait(message: Message) -> None:
            asyncio.run_coroutine_threadsafe(send(message), loop).result()  # type: ignore[arg-type]

        environment = build_environ(scope, body)
        for message in await loop.run_in_executor(
            self._threads, copy_context().run, self._answer, environment, send_and_wait
        ):
            await send(message)

    def _answer(self, environment: Any, send_and_wait: Any) -> list[Message]:
        """Returns what is left to send. A download goes piece by piece from this thread, which has its queries."""
        start: dict[str, Any] = {"type": "http.response.start"}

        def start_response(status: str, headers: Iterable[tuple[str, str]]) -> None:
            start["status"] = int(status[:3])
            start["headers"] = [(name.lower().encode(), value.strip().encode("latin-1")) for name, value in headers]

        response = self._django(environment, start_response)
        try:
            if not response.streaming:
                return [start, {"type": "http.response.body", "body": response.content}]
            send_and_wait(start)
            for piece in response:
                send_and_wait({"type": "http.response.body", "body": piece, "more_body": True})
            return [{"type": "http.response.body", "body": b""}]
        finally:
            response.close()
