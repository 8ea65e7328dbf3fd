"""Calls to the public API, each to any of the web processes."""

import http.client
import json
import random
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any


class Ended(Exception):
    """The run is over, so whoever was still trying gives up."""


class Api:
    def __init__(self, ports: Sequence[int], tokens: Mapping[str, str]) -> None:
        self.ports, self.tokens = ports, tokens
        self.statuses: Counter[int] = Counter()
        self.is_ended = threading.Event()

    def once(self, user: str, route: str, body: Any = None, key: str = "") -> tuple[int, Any]:
        """The status is 0 if no answer came."""
        if self.is_ended.is_set():
            raise Ended
        method, path = route.split()
        headers = {"Authorization": f"Bearer {self.tokens[user]}", "Content-Type": "application/json"}
        headers |= {"Idempotency-Key": key} if key else {}
        try:
            with closing(http.client.HTTPConnection("127.0.0.1", random.choice(self.ports), timeout=60)) as line:
                line.request(method, f"/api/v1{path}", body and json.dumps(body).encode(), headers)
                response = line.getresponse()
                status, content = response.status, response.read()
                answer = json.loads(content) if status < 500 else None
        except (OSError, ValueError, http.client.HTTPException):
            status, answer = 0, None
        self.statuses[status] += 1
        return status, answer

    def insist(self, user: str, route: str, body: Any = None, key: str = "") -> Any:
        """For what is safe to send again."""
        while True:
            status, answer = self.once(user, route, body, key)
            if 200 <= status < 300:
                return answer
            if 300 <= status < 500 and status != 429:
                raise RuntimeError(f"{route}: {answer}")
            time.sleep(0.2)

    def every(self, user: str, path: str) -> Iterator[dict[str, Any]]:
        cursor = "0"
        while cursor:
            page = self.insist(user, f"GET {path}{'&' if '?' in path else '?'}limit=200&cursor={cursor}")
            yield from page["items"]
            cursor = page["next"]
