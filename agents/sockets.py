"""A run's socket. It says when the run's page is out of date."""

import asyncio

from agents.access import visible_run
from approvals.live.follower import follower
from approvals.live.sockets import BrowserSocket
from approvals.models import User


class RunSocket(BrowserSocket):
    def admit(self, user: User) -> None:
        visible_run(user, self.scope["url_route"]["kwargs"]["run_id"])

    async def stream(self) -> None:
        changed = asyncio.Event()
        with follower().listening(self.scope["url_route"]["kwargs"]["run_id"], lambda _: changed.set()):
            while True:
                await self.send_json({"changed": True})  # at once too, for what happened before the socket opened
                await changed.wait()
                changed.clear()
