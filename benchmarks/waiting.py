"""Memory and CPU at rest, with no runs and with 1,000 that wait for a person. Every run is started through the API."""

import time

import psutil

from benchmarks.harness import configured

RUNS, REST_SECONDS = 1000, 30


def at_rest(server: psutil.Process) -> str:
    time.sleep(3)
    cpu = server.cpu_percent(REST_SECONDS)
    return f"{server.memory_info().rss / 1e6:.0f} MB resident, {cpu:.1f}% of one core, {server.num_threads()} threads"


def main() -> None:
    with configured() as sayso, sayso.serving() as server:
        print("No runs:", at_rest(server), flush=True)
        for run in [sayso.start_run() for _ in range(RUNS)]:
            sayso.pending_request(run)
        print(f"{RUNS:,} waiting runs:", at_rest(server))


if __name__ == "__main__":
    main()
