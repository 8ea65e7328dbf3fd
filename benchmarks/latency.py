"""Decision to tool start: from sending an approval to the tool's back end receiving the call."""

import random
import time

from benchmarks.harness import configured, percentiles

DECISIONS, WARM_UP = 200, 10


def main() -> None:
    pauses = random.Random(1)
    with configured() as sayso, sayso.serving():
        runs = [sayso.start_run() for _ in range(WARM_UP + DECISIONS)]
        requests = [sayso.pending_request(run) for run in runs]
        seconds = []
        for run, request in zip(runs, requests, strict=True):
            time.sleep(pauses.uniform(0, 0.1))  # so that no decision is in step with the sweep
            sent = time.perf_counter()
            sayso.call("reviewer", f"POST /requests/{request}/decisions", {"decision": "approve", "revision": 1})
            seconds.append(sayso.upstream.tool_starts.get(timeout=30) - sent)
            if sayso.call("bot", f"GET /runs/{run}?wait=30")["status"] != "completed":
                raise RuntimeError(f"Run {run} didn't complete")
        print("Decision to tool start:", percentiles(seconds[WARM_UP:], 50, 99))


if __name__ == "__main__":
    main()
