"""The ceiling that one audit log puts on writes: proposals a second, from several clients at once."""

import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.harness import configured

PROPOSALS, CLIENTS = 3000, 8


def main() -> None:
    with configured() as sayso, sayso.serving(), ThreadPoolExecutor(CLIENTS) as clients:

        def propose(number: int) -> None:
            sayso.call("bot", "POST /requests", {"tool": "refund", "arguments": {"order": f"A-{number}", "amount": 5}})

        list(clients.map(propose, range(100)))
        began = time.perf_counter()
        list(clients.map(propose, range(PROPOSALS)))
        print(f"{PROPOSALS / (time.perf_counter() - began):.0f} audited writes a second, from {CLIENTS} clients")


if __name__ == "__main__":
    main()
