"""The queue's socket. It says when something that its user may see has changed."""

import asyncio
from functools import partial

from approvals.access import READERS, require_role, sees_every_request, visible_requests
from approvals.live.database import in_thread
from approvals.live.follower import ANY_REQUEST, Changes, follower, last_seq
from approvals.live.sockets import BrowserSocket
from approvals.models import User


class QueueSocket(BrowserSocket):
    def admit(self, user: User) -> None:
        require_role(user, *READERS)

    async def stream(self) -> None:
        heard: asyncio.Queue[Changes] = asyncio.Queue()
        with follower().listening(ANY_REQUEST, heard.put_nowait):
            await self.send_json({"seq": await in_thread(last_seq)})
            while changes := await heard.get():
                if sees_every_request(self.user) or await in_thread(partial(self._sees_any, changes)):
                    await self.send_json({"seq": changes.seq})

    def _sees_any(self, changes: Changes) -> bool:
        return visible_requests(self.user).filter(pk__in=changes.requests).exists()
