# mypy: disable-error-code="import-not-found, untyped-decorator"
"""The agent as a Temporal workflow that waits on a signal. Its client and worker share a process and a connection."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import Any

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from benchmarks.peers.programs import work

_QUEUE, _TIMEOUT = "refunds", timedelta(seconds=60)

ask_model, refund = activity.defn(work.ask_model), activity.defn(work.refund)


@activity.defn
async def tell_reviewer(order: str) -> None:
    work.tell("waiting", order)


@workflow.defn
class Refund:
    def __init__(self) -> None:
        self.is_approved = False

    @workflow.signal
    def approve(self) -> None:
        self.is_approved = True

    @workflow.run
    async def run(self, order: str, all_local: bool) -> Any:
        # A local activity is recorded only afterwards, so a crash runs it again whatever its retry policy.
        execute = workflow.execute_local_activity if all_local else workflow.execute_activity
        messages = [work.task(order)]
        messages.append(await execute(ask_model, messages, start_to_close_timeout=_TIMEOUT))
        await workflow.execute_local_activity(tell_reviewer, order, start_to_close_timeout=_TIMEOUT)
        await workflow.wait_condition(lambda: self.is_approved)
        once = RetryPolicy(maximum_attempts=1)
        messages.append(await execute(refund, messages[-1], start_to_close_timeout=_TIMEOUT, retry_policy=once))
        return await execute(ask_model, messages, start_to_close_timeout=_TIMEOUT)


async def main(address: str, activities: str) -> None:
    client, handles = await Client.connect(address), dict[str, "asyncio.Task[Any]"]()

    async def start(order: str) -> Any:
        arguments = [order, activities == "local"]
        handle = await client.start_workflow(
            Refund.run, args=arguments, id=order, task_queue=_QUEUE, request_eager_start=True
        )
        return handle, asyncio.create_task(handle.result())  # the agent waits from the start, as Sayso's does

    async def approve(order: str) -> None:
        handle, result = await handles.pop(order)
        await handle.signal(Refund.approve)
        await result
        work.tell("ended", order)

    orders = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(orders), sys.stdin)
    worker = Worker(
        client,
        task_queue=_QUEUE,
        workflows=[Refund],
        activities=[ask_model, refund, tell_reviewer],
        activity_executor=ThreadPoolExecutor(100),
        workflow_runner=UnsandboxedWorkflowRunner(),  # the sandbox imports the workflow's module again for each run
    )
    async with worker, asyncio.TaskGroup() as tasks:
        work.tell("ready")
        async for line in orders:
            verb, order = line.decode().split()
            if verb == "start":
                handles[order] = tasks.create_task(start(order))
            else:
                tasks.create_task(approve(order))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
