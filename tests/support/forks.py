"""Starts Python programs as real processes, forked from one that has already imported the libraries.

TESTS_START_COLD=1, for all tests or among one process's variables, starts them the ordinary way.
"""

import atexit
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import Future
from functools import cache
from pathlib import Path

_SERVER = Path(__file__).with_name("fork_server.py")
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "TZ", "TMPDIR")  # a fork is too late to change these
_FIRST_ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("DJANGO_", "SAYSO_"))}


def launch(command, *, env, cwd, stdout, stderr):
    """Like `subprocess.Popen`, with files for the output. What a fork couldn't match starts the ordinary way."""
    if _a_fork_will_do(command, env):
        return Fork(command, env, cwd, stdout, stderr)
    return subprocess.Popen(command, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)


def run(command, *, env, cwd=".", timeout=120):
    """Like `subprocess.run`, with the output as text."""
    with tempfile.TemporaryFile("a+") as stdout, tempfile.TemporaryFile("a+") as stderr:
        process = launch(command, env=env, cwd=cwd, stdout=stdout, stderr=stderr)
        try:
            process.wait(timeout)
        finally:
            process.kill()
            process.wait()
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(command, process.returncode, stdout.read(), stderr.read())


class Fork:
    """The part of `subprocess.Popen` that tests use. Any thread may call it."""

    def __init__(self, command, env, cwd, stdout, stderr):
        self.args, self._status, self._lock = command, Future(), threading.Lock()
        job = json.dumps({"arguments": [*map(str, command[1:])], "env": env, "cwd": str(Path(cwd).absolute())})
        line, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            socket.send_fds(_fork_server(), [job.encode()], [theirs.fileno(), stdout.fileno(), stderr.fileno()])
        self.pid = _number_from(line)
        threading.Thread(target=self._watch, args=[line], daemon=True).start()

    def _watch(self, line):
        with line:  # until it closes, the pid can't go to another process
            try:
                status = _number_from(line)
            except Exception as error:
                self._status.set_exception(error)
            else:
                with self._lock:
                    self._status.set_result(status)

    def poll(self):
        return self._status.result() if self._status.done() else None

    returncode = property(poll)

    def wait(self, timeout=None):
        try:
            return self._status.result(timeout)
        except TimeoutError:
            raise subprocess.TimeoutExpired(self.args, timeout) from None

    def send_signal(self, number):
        with self._lock:
            if not self._status.done():
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _number_from(line):
    message = line.recv(16)
    assert message, "the fork server has failed"
    return int(message)


def _a_fork_will_do(command, env):
    if sys.platform != "linux" or env.get("TESTS_START_COLD") or command[0] != sys.executable:
        return False
    has_no_flags = command[1] == "-c" or str(command[1]).endswith(".py")
    return has_no_flags and _read_at_start(env) == _read_at_start(_FIRST_ENVIRONMENT)


def _read_at_start(env):
    return {name: value for name, value in env.items() if name.startswith(_READ_AT_START)}


@cache
def _fork_server():
    requests, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        command = [sys.executable, "-P", _SERVER, str(theirs.fileno())]
        server = subprocess.Popen(
            command,
            env=_FIRST_ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
        )
    atexit.register(server.wait)
    atexit.register(requests.close)  # which ends it
    return requests
