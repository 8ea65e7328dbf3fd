"""A reverse proxy in front of the real server, which misbehaves as a test tells it to."""

import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

LOSE_REPLY = "lose the reply"


class Proxy:
    """`faults[route]` holds what happens to its next calls. A route is `requests`, `wait`, `get`, `claim` and so on.

    A fault is a status, a status with headers, LOSE_REPLY, or a function that is called before the reply is passed on.
    """

    def __init__(self, target):
        self.faults, self.heard = defaultdict(list), defaultdict(list)
        proxy = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                route = self.path.rsplit("/")[-1] if body else "wait" if "?" in self.path else "get"
                proxy.heard[route].append((self.headers.get("Idempotency-Key"), body))
                fault = proxy.faults[route].pop(0) if proxy.faults[route] else None
                if isinstance(fault, int | tuple):
                    self.answer(*(fault if isinstance(fault, tuple) else (fault, {})), b"<h1>Proxy</h1>")
                    return
                headers = {name: value for name, value in self.headers.items() if name != "Host"}
                reply = httpx.request(
                    self.command, target + self.path, headers=headers, content=body, timeout=60, verify=False
                )
                if callable(fault):
                    fault()
                if fault != LOSE_REPLY:
                    self.answer(reply.status_code, {}, reply.content)

            do_POST = do_GET  # noqa: N815

            def answer(self, status, headers, content):
                self.send_response_only(status)
                for name, value in (headers | {"Content-Length": len(content)}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *client: None  # a client that is interrupted hangs up
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
