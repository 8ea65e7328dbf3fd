"""5,000 outside agents wait on one process, by socket and by long poll. And what a call that a rule allows costs."""

import asyncio
import json
import random
import resource
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import psutil
from websockets.asyncio.client import connect

from benchmarks.harness import Sayso, configured, percentiles

AGENTS, SAMPLES, AT_ONCE = 5000, 200, 50

# Starts to wait for a request. What it returns is awaited for the moment at which the decision arrived.
Waiter = Callable[[Sayso, str], Awaitable["asyncio.Task[float]"]]


async def by_socket(sayso: Sayso, request: str) -> "asyncio.Task[float]":
    headers = {"Authorization": f"Bearer {sayso.tokens['bot']}"}
    socket = await connect(
        f"ws://127.0.0.1:{sayso.port}/ws/agent", additional_headers=headers, ping_interval=None, proxy=None
    )
    await socket.send(json.dumps({"type": "watch", "request": request}))
    await socket.recv()

    async def told() -> float:
        async with socket:
            frame, arrived = json.loads(await socket.recv()), time.perf_counter()
            assert frame["request"]["status"] == "approved"
            return arrived

    return asyncio.create_task(told())


async def by_long_poll(sayso: Sayso, request: str) -> "asyncio.Task[float]":
    reader, writer = await asyncio.open_connection("127.0.0.1", sayso.port)

    def ask(query: str) -> None:
        head = f"GET /api/v1/requests/{request}{query} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
        writer.write(f"{head}Authorization: Bearer {sayso.tokens['bot']}\r\n\r\n".encode())

    async def status() -> str:
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        return str(json.loads(await reader.readexactly(int(head.split(b"content-length:")[1].split()[0])))["status"])

    ask("")  # first without waiting, which paces the agents to the server
    await status()
    ask("?wait=300")

    async def told() -> float:
        try:
            assert await status() == "approved"
            return time.perf_counter()
        finally:
            writer.close()

    return asyncio.create_task(told())


async def measure(sayso: Sayso, server: psutil.Process, waiter: Waiter, requests: list[str]) -> str:
    waiting, threads, memory = dict[str, asyncio.Task[float]](), [], []
    for start in range(0, AGENTS, AT_ONCE):
        batch = requests[start : start + AT_ONCE]
        waiting.update(zip(batch, await asyncio.gather(*(waiter(sayso, each) for each in batch)), strict=True))
        if len(waiting) in (10 * AT_ONCE, AGENTS):
            await asyncio.sleep(3)
            threads.append(server.num_threads())
            memory.append(server.memory_info().rss)
    server.cpu_percent()
    await asyncio.sleep(20)
    idle, seconds = server.cpu_percent(), []
    for request in random.Random(1).sample(requests[:AGENTS], SAMPLES):
        sent, vote = time.perf_counter(), {"decision": "approve", "revision": 1}
        await asyncio.to_thread(sayso.call, "reviewer", f"POST /requests/{request}/decisions", vote)
        seconds.append(await waiting.pop(request) - sent)
        requests.remove(request)
        await asyncio.sleep(0.05)
    for task in waiting.values():
        task.cancel()
    each = (memory[1] - memory[0]) / (AGENTS - 10 * AT_ONCE) / 1000
    return (
        f"{threads[0]} threads with {10 * AT_ONCE} waiting and {threads[1]} with {AGENTS}, {each:.0f} KB each, "
        f"{idle:.0f}% of a core at rest. Decision to agent: {percentiles(seconds, 50, 99)}"
    )


def _look_up(order: str) -> str:
    return order


def allowed_calls(sayso: Sayso) -> str:
    sys.path.append(str(Path(__file__).parents[1] / "client"))
    from sayso_client import Client, gated

    client, seconds = Client(f"http://127.0.0.1:{sayso.port}", sayso.tokens["bot"]), []
    look_up = gated(client=client)(_look_up)
    for _ in range(SAMPLES):
        began = time.perf_counter()
        look_up("A-17")
        seconds.append(time.perf_counter() - began)
    return percentiles(seconds, 50, 99)


def main() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (2 * AGENTS, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    with configured() as sayso:
        sayso.apply(rules=[{"name": "lookups", "when": 'tool == "_look_up"', "then": "allow"}])
        with sayso.serving():
            print("A call that a rule allows, through the client:", allowed_calls(sayso), flush=True)
            proposals = ({"tool": "pay", "arguments": {"order": f"A-{n}"}} for n in range(AGENTS + SAMPLES))
            requests = [sayso.call("bot", "POST /requests", proposal)["id"] for proposal in proposals]
        for waiter in (by_socket, by_long_poll):
            with sayso.serving() as server:
                print(f"{waiter.__name__}:", asyncio.run(measure(sayso, server, waiter, requests)), flush=True)


if __name__ == "__main__":
    main()
