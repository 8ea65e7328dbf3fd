# mypy: disable-error-code="import-not-found, untyped-decorator"
"""The agent as a DBOS workflow that waits for a message. DBOS is a library, so all of it is in this process."""

import sqlite3
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import Any

from dbos import DBOS, SetWorkflowID

from benchmarks.peers.programs import work

ask_model, refund = DBOS.step()(work.ask_model), DBOS.step()(work.refund)


@DBOS.workflow()
def refund_order(order: str) -> Any:
    messages = [work.task(order)]
    messages.append(ask_model(messages))
    work.tell("waiting", order)  # not a step: telling twice is harmless, and a step would cost a write
    if DBOS.recv(timeout_seconds=3600) != "approve":
        raise TimeoutError
    messages.append(refund(messages[-1]))
    return ask_model(messages)


def main(database: str, tuning: str) -> None:
    config: dict[str, Any] = {"name": "refunds", "system_database_url": f"sqlite:///{database}", "log_level": "ERROR"}
    if tuning == "tuned":
        config["notification_listener_polling_interval_sec"] = 0.01  # on SQLite, this is how a message is noticed
        with closing(sqlite3.connect(database)) as connection:
            connection.execute("PRAGMA journal_mode=WAL")  # as Sayso has it; `synchronous` stays FULL
    DBOS(config=config | {"enable_otlp": False})
    DBOS.launch()
    handles: dict[str, Future[Any]] = {}

    def start(order: str) -> Any:
        with SetWorkflowID(order):
            return DBOS.start_workflow(refund_order, order)

    def approve(order: str) -> None:
        try:
            DBOS.send(order, "approve")
            handles.pop(order).result().get_result()
        except Exception as error:
            work.tell("failed", repr(error))
        else:
            work.tell("ended", order)

    with ThreadPoolExecutor(64) as clients:
        work.tell("ready")
        for verb, order in map(str.split, sys.stdin):
            if verb == "start":
                handles[order] = clients.submit(start, order)
            else:
                clients.submit(approve, order)


if __name__ == "__main__":
    main(*sys.argv[1:])
