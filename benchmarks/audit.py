"""Exporting and verifying a long audit log, and how fast decisions are meanwhile.

Usage: python -m benchmarks.audit [ENTRIES] [--erased]
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from benchmarks.audit_seeding import seed_log
from benchmarks.harness import SAYSO, Sayso, configured, percentiles

CLIENT = [sys.executable, "-m", "sayso_client"]
_MB = 1_000_000
_PAUSE_SECONDS = 0.1

# In a process of its own, so that it doesn't share a GIL with the decisions that are being timed.
_DOWNLOAD = """
import os, sys, httpx
headers = {"Authorization": "Bearer " + os.environ["TOKEN"]}
with httpx.stream("GET", sys.argv[1], headers=headers, timeout=120, trust_env=False) as response:
    print(sum(piece.count(b"\\n") for piece in response.raise_for_status().iter_raw()))
"""


class Usage:
    """Runs a command to its end. Memory is sampled, because a child's own peak starts from its parent's."""

    def __init__(self, command: Sequence[str], environment: dict[str, str], watched: psutil.Process | None = None):
        started, cpu, self.peak = time.perf_counter(), _cpu_of_children(), 0
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as child:
            watched = watched or psutil.Process(child.pid)
            while child.poll() is None:
                self.peak = max(self.peak, watched.memory_info().rss)
                time.sleep(0.02)
            self.output = child.communicate()[0]
        if child.returncode:
            raise RuntimeError(f"{command} exited with {child.returncode}")
        self.seconds, self.cpu = time.perf_counter() - started, _cpu_of_children() - cpu


def _cpu_of_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def while_deciding(sayso: Sayso, job: Callable[[], Usage]) -> tuple[Usage, str]:
    """Files and approves about eight requests a second until the job ends."""
    seconds: list[float] = []
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(job)
        while not (seconds and running.done()):
            request = sayso.call("bot", "POST /requests", {"tool": "pay", "arguments": {"order": str(time.time())}})
            sent = time.perf_counter()
            sayso.call("reviewer", f"POST /requests/{request['id']}/decisions", {"decision": "approve", "revision": 1})
            seconds.append(time.perf_counter() - sent)
            time.sleep(_PAUSE_SECONDS)
        return running.result(), f"decisions {percentiles(seconds, 50, 99)}"


def measure_commands(sayso: Sayso, entries: int, folder: Path) -> None:
    environment = sayso.environment | {"PYTHONPATH": str(Path(__file__).parents[1] / "client")}
    log, key = str(folder / "log.jsonl"), sayso.command("audit", "key")
    server_at_rest = Usage([*SAYSO, "audit", "key"], environment)
    client_at_rest = Usage([*CLIENT, "verify", "--help"], environment)
    for name, rest in (("sayso", server_at_rest), ("sayso-client", client_at_rest)):
        print(f"{name}, doing nothing: {rest.cpu:.1f} s of CPU, {rest.peak / _MB:.0f} MB. Rates include this.")

    def measure(name: str, command: list[str], rest: Usage = server_at_rest) -> None:
        used, decisions = while_deciding(sayso, lambda: Usage(command, environment))
        print(f"{name}: {_rates(entries, used.seconds, used.cpu)}, {_growth(used.peak, rest.peak)}; {decisions}")

    measure("Export as JSONL", [*SAYSO, "audit", "export", "--output", log])
    measure("Export as CSV", [*SAYSO, "audit", "export", "--format", "csv", "--output", os.devnull])
    measure("Verify the file", [*SAYSO, "audit", "verify", log])
    measure("Verify the live log", [*SAYSO, "audit", "verify"])
    measure("Verify the file with the client", [*CLIENT, "verify", log, "--key", key], client_at_rest)


def measure_download(sayso: Sayso, server: psutil.Process, entries: int, kind: str) -> None:
    command = [sys.executable, "-c", _DOWNLOAD, f"http://127.0.0.1:{sayso.port}/api/v1/audit/export?format={kind}"]
    environment = sayso.environment | {"TOKEN": sayso.tokens["auditor"]}
    rest, cpu = server.memory_info().rss, sum(server.cpu_times()[:2])
    used, decisions = while_deciding(sayso, lambda: Usage(command, environment, server))
    if int(used.output) < entries:
        raise RuntimeError(f"Only {used.output} lines arrived")
    rates = _rates(entries, used.seconds, sum(server.cpu_times()[:2]) - cpu)
    print(f"Export as {kind.upper()} through the API: {rates}, the server {_growth(used.peak, rest)}; {decisions}")


def _rates(entries: int, seconds: float, cpu: float) -> str:
    return f"{entries / seconds:,.0f} entries a second ({entries / cpu:,.0f} a CPU second)"


def _growth(peak: int, rest: int) -> str:
    return f"{(peak - rest) / _MB:+.0f} MB over rest"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("entries", type=int, nargs="?", default=1_000_000)
    parser.add_argument("--erased", action="store_true", help="Erase nine requests in ten, in one last entry.")
    options = parser.parse_args()
    with configured() as sayso, tempfile.TemporaryDirectory() as folder:
        sayso.apply(users=[{"username": "auditor", "roles": ["auditor"]}])
        sayso.tokens["auditor"] = sayso.command("token", "auditor")
        print(f"Seeding {options.entries:,} entries in bulk, as validly chained copies of real ones…", flush=True)
        seed_log(sayso, options.entries, mostly_erased=options.erased)
        with sayso.serving() as server:
            idle = [sys.executable, "-c", "import time; time.sleep(10)"]
            print("With nothing else running:", while_deciding(sayso, lambda: Usage(idle, sayso.environment))[1])
            measure_commands(sayso, options.entries, Path(folder))
            for kind in ("jsonl", "csv"):
                measure_download(sayso, server, options.entries, kind)


if __name__ == "__main__":
    main()
