"""Runs web processes and workers on this machine, with a PostgreSQL and a Redis of their own. Ctrl-C stops them."""

import argparse
import shlex
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.cluster.processes import SAYSO, Cluster
from benchmarks.cluster.services import ClusterError

_MOST = 16  # of each, which PostgreSQL has connections for


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/cluster", description=__doc__)
    parser.add_argument("--web", type=int, default=2, metavar="N", help="Web processes (default: 2).")
    parser.add_argument("--workers", type=int, default=2, metavar="N", help="Workers (default: 2).")
    parser.add_argument("--port", type=int, default=8000, help="The first web process's (default: 8000). 0: any.")
    default_home = Path(__file__).parents[2] / ".cluster"
    parser.add_argument("--home", type=Path, default=default_home, help="For data and logs (default: .cluster).")
    asked = parser.parse_args()
    if not (1 <= asked.web <= _MOST and 1 <= asked.workers <= _MOST):
        parser.error(f"--web and --workers must be from 1 to {_MOST}")
    if not 0 <= asked.port <= 65536 - asked.web:
        parser.error(f"--port must be from 0 to {65536 - asked.web}")
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    cluster = Cluster(asked.home.expanduser().absolute())
    try:
        with cluster.prepared(web=asked.web, workers=asked.workers, port=asked.port) as migrated, cluster.running():
            print(_welcome(cluster, migrated), flush=True)
            _watch(cluster)
    except ClusterError as error:
        sys.exit(f"cluster: {error}")


def _welcome(cluster: Cluster, migrated: str) -> str:
    variables = cluster.folder / "env"
    variables.touch(mode=0o600)
    variables.write_text("".join(f"export {name}={shlex.quote(value)}\n" for name, value in cluster.variables.items()))
    return "\n".join(
        [
            f"A cluster is running, with its data and logs in {cluster.folder}\n",
            *(f"  {each.name:<10} {each.url}  (process {each.process.pid})" for each in cluster.webs),
            *(f"  {each.name:<10} {each.url}/healthz  (process {each.process.pid})" for each in cluster.workers),
            f"\n{migrated}\n",
            f"To run commands against it:\n\n  . {shlex.quote(str(variables))}\n  {shlex.join(SAYSO)} doctor\n",
            "Ctrl-C drains and stops it.",
        ]
    )


def _watch(cluster: Cluster) -> None:
    """A process that ends is named, and the others go on. Nothing is started again."""
    members = [*cluster.webs, *cluster.workers]
    while members:
        time.sleep(0.5)
        cluster.postgres.require_running()
        for member in [member for member in members if member.process.poll() is not None]:
            members.remove(member)
            print(f"{member.name} has ended. Its log is {member.log}", file=sys.stderr)
    raise ClusterError("Every process has ended.")


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()
