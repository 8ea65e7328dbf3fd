import argparse
import gc
import logging
import os
import sys
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.management import CommandParser
from django.db import connection
from django.urls import reverse
from filelock import FileLock, Timeout

from approvals.actions.credentials import has_people, issue_link
from approvals.actors import OPERATOR
from approvals.links import absolute, remember_address
from sayso.home import SetupError
from sayso.management.base import SaysoCommand

_DESCRIPTORS = 65_536
_EVERY_INTERFACE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Command(SaysoCommand):
    help = "Migrates, then runs the web app, the sockets, the worker and the sweep in one process."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="The address to bind (default: 127.0.0.1).")
        parser.add_argument("--port", type=_port, default=8000, help="Default: 8000. With 0, any free one.")
        parser.add_argument("--run-slots", type=_slots, default=16, help="Model calls at once (default: 16).")
        parser.add_argument("--action-slots", type=_slots, default=8, help="Tool calls at once (default: 8).")
        parser.add_argument("--model", help="With --demo: a real model, from OPENAI_BASE_URL and OPENAI_API_KEY.")

    def prepare(self) -> None:
        self._lock = FileLock(settings.SAYSO_HOME / "serve.lock")
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise SetupError(f"Another server is already running on {settings.SAYSO_HOME}.") from None
        super().prepare()

    def handle(self, *args: Any, host: str, port: int, model: str | None, **options: Any) -> None:
        if model and not settings.SAYSO_DEMO:
            raise SetupError("--model goes with --demo. Outside the demo, name models in a file for `sayso apply`.")
        # Imported late: they take a second, and Daphne installs its reactor as it loads.
        from sayso.asgi import application
        from sayso.server.web import WebServer
        from sayso.server.workers import Workers

        _allow_many_connections()
        workers = Workers(action_slots=options["action_slots"], run_slots=options["run_slots"])

        def on_listening(bound_port: int) -> None:
            self._announce(_own_address(host, bound_port), model)
            connection.close()
            gc.freeze()  # what was loaded stays for good, and scanning it again would pause every thread
            gc.set_threshold(10_000, 10, 10)  # with the default of 700, one page would start several collections
            workers.start()

        WebServer(application, host, port, on_listening).run()
        workers.drain()
        logging.shutdown()
        sys.stdout.flush()
        os._exit(0)  # a model call may have minutes to go, and its run is safe in the database

    def _announce(self, address: str, model: str | None) -> None:
        remember_address(address)
        lines = [f"Sayso is running at {absolute('')}, with its data in {settings.SAYSO_HOME}"]
        if settings.SAYSO_DEMO:
            from sayso.demo.setup import USERNAME, set_up_demo

            lines.append(set_up_demo(address, model))
            link = absolute(reverse("sign_in_link", args=[issue_link(USERNAME, actor=OPERATOR)]))
            lines.append(f"Sign in with this single-use link:\n\n  {link}\n")
        elif not has_people():
            link = absolute(reverse("first_user", args=[issue_link(None, actor=OPERATOR)]))
            lines.append(f"Create the first user with this single-use link:\n\n  {link}\n")
        print("\n".join(lines), flush=True)


def _allow_many_connections() -> None:
    """Each waiting agent takes a file descriptor, and the usual soft limit is 1,024."""
    with suppress(ImportError, OSError, ValueError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _DESCRIPTORS)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _own_address(host: str, port: int) -> str:
    host = _EVERY_INTERFACE.get(host, host)
    host = f"[{host}]" if ":" in host else host
    settings.ALLOWED_HOSTS.append(host)
    return f"http://{host}:{port}"


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError("it must be a number from 0 to 65535")
    return int(text)


def _slots(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 1000:
        raise argparse.ArgumentTypeError("it must be a number from 1 to 1000")
    return int(text)
