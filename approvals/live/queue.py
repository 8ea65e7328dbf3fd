"""The queue's socket: first what changed since `after`, and then each change as it commits."""

import asyncio
from functools import lru_cache, partial

from approvals.access import READERS, require_role
from approvals.desk.events import Snapshot, resume_point
from approvals.desk.filters import Filter
from approvals.live.database import in_thread
from approvals.live.follower import ANY_REQUEST, ANY_SET_UP, Changes, follower
from approvals.live.sockets import BrowserSocket
from approvals.models import User


class QueueSocket(BrowserSocket):
    def admit(self, user: User) -> None:
        require_role(user, *READERS)

    async def stream(self) -> None:
        wanted = Filter.read(self.query, self.user)
        heard: asyncio.Queue[asyncio.Task[Snapshot]] = asyncio.Queue()

        def hear(changes: Changes) -> None:
            heard.put_nowait(_snapshot(changes))

        with follower().listening(ANY_REQUEST, hear), follower().listening(ANY_SET_UP, hear):
            missed = await in_thread(lambda: Snapshot.since(resume_point(self.query.get("after", "")), self.user))
            await self.send_json(missed.event_for(self.user, wanted))
            while True:
                event = (await asyncio.shield(await heard.get())).event_for(self.user, wanted)
                if event["rows"] or event["reset"] or event["banner"] is not None:
                    await self.send_json(event)


@lru_cache(maxsize=1)
def _snapshot(changes: Changes) -> asyncio.Task[Snapshot]:
    """Every socket is told of the same changes in one go, so they all share one read."""
    return asyncio.create_task(in_thread(partial(Snapshot.of, changes.seq, changes.requests, changes.has_set_up)))
