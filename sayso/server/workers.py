"""Real Celery workers and the sweep, as threads of the server's process."""

import logging
import socket
import threading
import time

from celery.worker import WorkController, state
from django.db import close_old_connections

from agents.sweep import SWEEP_SECONDS, Sweep
from agents.wakeups import ACTIONS_QUEUE, DELIVERIES_QUEUE, EXECUTE, RUNS_QUEUE, run_was_put_off
from approvals.models.heartbeats import BEAT_SECONDS, Heartbeat
from sayso.celery import new_app

logger = logging.getLogger(__name__)

_GATHER_SECONDS = 0.01
_DRAIN_SECONDS = 10.0
_DELIVERY_SLOTS = 8


class Workers:
    def __init__(self, *, action_slots: int, run_slots: int) -> None:
        self._sweep = Sweep()
        self._sweep.recover()
        self._stopping = threading.Event()
        self._slots = {ACTIONS_QUEUE: action_slots, RUNS_QUEUE: run_slots, DELIVERIES_QUEUE: _DELIVERY_SLOTS}
        self._workers = [_worker(queue, slots) for queue, slots in self._slots.items()]
        self._threads = {
            queue: threading.Thread(target=worker.start, name=worker.hostname, daemon=True)
            for queue, worker in zip(self._slots, self._workers, strict=True)
        }
        self._next_beat = 0.0

    def start(self) -> None:
        for thread in self._threads.values():
            thread.start()
        threading.Thread(target=self._keep_sweeping, name="sweep", daemon=True).start()

    def drain(self) -> None:
        """Starts nothing new, and gives running tools a moment to finish, so that they don't end as `unknown`."""
        self._stopping.set()
        for worker in self._workers:
            worker.pool.executor.shutdown(wait=False, cancel_futures=True)
            worker.pool.on_apply = lambda *task, **options: None
        deadline = time.monotonic() + _DRAIN_SECONDS
        while time.monotonic() < deadline and any(task.name == EXECUTE for task in list(state.active_requests)):
            time.sleep(0.05)

    def _keep_sweeping(self) -> None:
        while not self._stopping.is_set():
            next_sweep = time.monotonic() + SWEEP_SECONDS
            try:
                run_was_put_off.clear()
                pause = self._sweep.once()
                self._beat()
                while (left := next_sweep - time.monotonic()) > 0:
                    if run_was_put_off.wait(min(pause, left)) or pause < left:
                        time.sleep(_GATHER_SECONDS)
                        run_was_put_off.clear()
                        pause = self._sweep.wake_runs()
            except Exception:
                logger.exception("The sweep failed, and will try again")
                self._stopping.wait(SWEEP_SECONDS)
            close_old_connections()

    def _beat(self) -> None:
        """After a sweep, so that one which hangs or keeps failing shows as silence."""
        if time.monotonic() >= self._next_beat:
            self._next_beat = time.monotonic() + BEAT_SECONDS
            alive = {queue: slots for queue, slots in self._slots.items() if self._threads[queue].is_alive()}
            Heartbeat.beat(socket.gethostname(), alive)


def _worker(queue: str, slots: int) -> WorkController:
    # An app each, because an app remembers which queues it consumes. Celery's event loop is one per process.
    app = new_app()
    worker: WorkController = app.WorkController(
        hostname=f"{queue}@sayso",
        queues=[queue],
        pool_cls="threads",
        concurrency=slots,
        use_eventloop=False,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )
    return worker
