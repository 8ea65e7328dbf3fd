"""Real PostgreSQL and Redis servers, on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import psycopg

Found = TypeVar("Found")


class ClusterError(Exception):
    """Something that a few lines can explain."""


class NotInstalled(ClusterError):
    pass


def eventually(check: Callable[[], Found | None], seconds: float = 60) -> Found:
    """The first true value of `check`. The time is only a bound on a hang, never a measure of speed."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        if time.monotonic() > deadline:
            raise TimeoutError("it never happened")
        time.sleep(0.02)
    return value


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def reserved_port(port: int = 0) -> Iterator[int]:
    """With 0, any free one. On Linux, the system gives it to no other program while its server restarts."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            holder.bind(("127.0.0.1", port))
        except OSError as error:
            raise ClusterError(f"Can't listen on port {port}: {error.strerror}. Try --port.") from None
        port = holder.getsockname()[1]
        if sys.platform != "linux":
            holder.close()
        yield port


def ended(name: str, log: Path) -> ClusterError:
    last_lines = log.read_text(errors="replace").splitlines()[-8:]
    return ClusterError("\n  ".join([f"{name} has ended. The end of {log}:", *last_lines]))


class _Service:
    """It has a session of its own, so that Ctrl-C doesn't stop it before the processes that need it have drained."""

    name: str
    _process: "subprocess.Popen[bytes] | None" = None

    def __init__(self, folder: Path, port: int, password: str) -> None:
        self._folder, self.port, self._password = folder, port, password
        self._log = folder / f"{self.name.lower()}.log"

    def require_running(self) -> None:
        if not self._process or self._process.poll() is not None:
            raise ended(self.name, self._log)

    def _launch(self, command: list[Any], is_ready: Callable[[], bool], stdin: str = "", **options: Any) -> None:
        with self._log.open("a") as log:
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True, **options
            )
        assert self._process.stdin
        with suppress(BrokenPipeError), self._process.stdin:
            self._process.stdin.write(stdin.encode())

        def has_started() -> bool:
            self.require_running()
            return is_ready()

        eventually(has_started, 300)

    def _end(self, how: signal.Signals) -> None:
        if self._process:
            self._process.send_signal(how)
            self._process.wait()


class Postgres(_Service):
    name = "PostgreSQL"

    def __init__(self, folder: Path, port: int, *, password: str = "", is_durable: bool = True) -> None:
        super().__init__(folder, port, password)
        self._is_durable, self._data = is_durable, folder / "postgres"
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        self.url = f"postgresql://sayso{f':{password}' if password else ''}@127.0.0.1:{port}/postgres"

    def start(self) -> None:
        programs = self._programs()
        if not (self._data / "PG_VERSION").exists():
            self._create(programs)
        command = [programs / "postgres", "-D", self._data, "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        command += ["-N", "400", *([] if self._is_durable else ["-F"])]
        self._launch(command, self._is_ready, user=self._user, cwd=self._data)

    def stop(self, *, immediately: bool = False) -> None:
        """Immediately is as in a crash: there is no checkpoint, and the next start replays the write-ahead log."""
        self._end(signal.SIGQUIT if immediately else signal.SIGINT)

    def _programs(self) -> Path:
        """Of the version that wrote the data, where several are installed."""
        written_by = self._data / "PG_VERSION"
        version = written_by.read_text().strip() if written_by.exists() else "*"
        found = max(Path("/usr/lib/postgresql").glob(f"{version}/bin/initdb"), default=shutil.which("initdb"))
        if not found:
            raise NotInstalled("PostgreSQL is not installed, or its initdb is not on the PATH.")
        return Path(found).resolve().parent

    def _create(self, programs: Path) -> None:
        self._data.mkdir(mode=0o700, exist_ok=True)
        command: list[Any] = [programs / "initdb", "-D", self._data, "-U", "sayso", "--encoding=UTF8", "--no-locale"]
        command += [] if self._is_durable else ["--no-sync"]
        password_file = self._folder / "first-password"
        password_file.touch(mode=0o600)
        password_file.write_text(self._password)
        command += ["--auth=scram-sha-256", f"--pwfile={password_file}"] if self._password else ["--auth=trust"]
        if self._user:
            self._folder.chmod(self._folder.stat().st_mode | 0o011)
            for path in (self._data, password_file):
                shutil.chown(path, self._user)
        done = subprocess.run(command, user=self._user, cwd="/", capture_output=True, text=True)
        password_file.unlink()
        if done.returncode:
            hint = f" Under root it runs as {self._user}, who must be able to reach that folder." if self._user else ""
            raise ClusterError(f"PostgreSQL can't be set up in {self._data}.{hint}\n{done.stderr.strip()}")

    def _is_ready(self) -> bool:
        with suppress(psycopg.OperationalError), psycopg.connect(self.url, connect_timeout=10):
            return True
        return False


class Redis(_Service):
    """It saves nothing, as it holds only wake-ups."""

    name = "Redis"

    def __init__(self, folder: Path, port: int, *, password: str = "") -> None:
        super().__init__(folder, port, password)
        self.url = f"redis://{f':{password}@' if password else ''}127.0.0.1:{port}/0"

    def start(self) -> None:
        if not shutil.which("redis-server"):
            raise NotInstalled("Redis is not installed, or redis-server is not on the PATH.")
        # On standard input, where other users can't read the password.
        settings = f'bind 127.0.0.1\nport {self.port}\nsave ""\nrequirepass "{self._password}"\n'
        self._launch(["redis-server", "-"], lambda: is_listening(self.port), settings, cwd=self._folder)

    def stop(self) -> None:
        self._end(signal.SIGKILL)
