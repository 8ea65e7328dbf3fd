"""Cycles on Sayso. Runs and decisions go through the API, and the reviewer hears of a request on the queue's socket."""

import http.client
import json
import re
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.cookies import SimpleCookie
from urllib.parse import urlsplit

import psutil
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import ClientConnection, connect

from benchmarks.cycles import ORDER, PATIENCE_SECONDS, Cycle, System
from benchmarks.harness import Sayso


class SaysoSystem(System):
    """Without a socket that listens for it, the reviewer asks for each run's request."""

    def __init__(self, sayso: Sayso, server: psutil.Process) -> None:
        super().__init__(sayso.upstream, server)
        self.sayso, self._is_listening = sayso, False
        self._polls: dict[str, http.client.HTTPConnection] = {}
        self._idle: list[tuple[float, http.client.HTTPConnection]] = []

    def start(self, cycle: Cycle) -> None:
        cycle.run = self.sayso.start_run(cycle.order)
        self._watch(cycle)
        if not self._is_listening:
            cycle.waiting.set_result(self.sayso.pending_request(cycle.run))

    def _watch(self, cycle: Cycle) -> None:
        """Sends the long poll on which the agent waits for its run's end."""
        connection = self._kept_connection()
        headers = {"Authorization": f"Bearer {self.sayso.tokens['bot']}"}
        connection.request("GET", f"/api/v1/runs/{cycle.run}?wait={PATIENCE_SECONDS // 2}", headers=headers)
        self._polls[cycle.run] = connection

    def _kept_connection(self) -> http.client.HTTPConnection:
        with suppress(IndexError):
            since, connection = self._idle.pop()
            if time.monotonic() < since + 30:  # the server closes an idle one
                return connection
            connection.close()
        return http.client.HTTPConnection("127.0.0.1", self.sayso.port, timeout=PATIENCE_SECONDS)

    def approve(self, cycle: Cycle) -> None:
        vote = {"decision": "approve", "revision": 1}
        self.sayso.call("reviewer", f"POST /requests/{cycle.waiting.result()}/decisions", vote)

    def await_end(self, cycle: Cycle) -> None:
        if cycle.run not in self._polls:  # a seeded one
            self._watch(cycle)
        connection = self._polls.pop(cycle.run)
        status = json.load(connection.getresponse())["status"]
        self._idle.append((time.monotonic(), connection))
        if status != "completed":
            raise RuntimeError(f"Run {cycle.run} is {status}")

    @contextmanager
    def listening(self) -> Iterator[None]:
        headers = sign_in(self.sayso, self.sayso.command("login-link", "reviewer"))
        with connect(queue_address(self.sayso), additional_headers=headers, ping_interval=None, proxy=None) as socket:
            socket.recv()
            threading.Thread(target=self._listen, args=[socket], daemon=True).start()
            self._is_listening = True
            yield
            self._is_listening = False

    def _listen(self, socket: ClientConnection) -> None:
        with suppress(ConnectionClosed):
            for frame in socket:
                for row in json.loads(frame)["rows"]:
                    if row["mine"] and (order := re.search(ORDER, row["html"])):
                        waiting = self.cycles[order[0]].waiting
                        if not waiting.done():
                            waiting.set_result(row["id"])


def queue_address(sayso: Sayso) -> str:
    return f"ws://127.0.0.1:{sayso.port}/ws/queue"


def sign_in(sayso: Sayso, link: str) -> dict[str, str]:
    """The headers with which a browser that has followed the link opens a socket."""
    with closing(http.client.HTTPConnection("127.0.0.1", sayso.port, timeout=PATIENCE_SECONDS)) as browser:
        browser.request("GET", urlsplit(link).path)
        cookies = SimpleCookie("\n".join(browser.getresponse().headers.get_all("Set-Cookie", [])))
    return {"Origin": sayso.url, "Cookie": "; ".join(f"{name}={each.value}" for name, each in cookies.items())}
