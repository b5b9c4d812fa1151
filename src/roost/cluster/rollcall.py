"""Having every worker do something, and knowing when each has."""

import logging
import math
from collections.abc import Awaitable, Callable
from typing import Literal

import anyio
from anyio import from_thread

from roost.cluster import members
from roost.cluster.bell import Bell, until
from roost.db.postgres import Postgres
from roost.errors import RoostError
from roost.schema.base import new_id
from roost.store.holds import Holds

logger = logging.getLogger(__name__)

Errand = Literal["refresh", "outwait"]
"""Reread all that is kept in memory; let the store's writers finish. Doing either twice does no harm."""

_CALL_AGAIN_S = 1


class RollCall:
    def __init__(self, db: Postgres) -> None:
        self._db = db
        self._answered: dict[str, set[str]] = {}
        self._replies = Bell()
        self._heard, self._calls = anyio.create_memory_object_stream[str](math.inf)
        db.listen("calls", lambda call: self._heard.send_nowait(call or "refresh"))
        db.listen("replies", self._hear_reply)

    async def call(self, errand: Errand) -> None:
        """Return once each worker has done it, or has come to the end of its term."""
        call = f"{errand} {new_id('c')}"
        answered, again_at = self._answered.setdefault(call, set()), -math.inf
        try:
            while True:
                reply = self._replies.next
                if anyio.current_time() >= again_at:  # one that was cut off has not heard it
                    await self._db.write(lambda tx: tx.announce("calls", call))
                    again_at = anyio.current_time() + _CALL_AGAIN_S
                if answered.issuperset(each.term for each in await self._db.read(members.live)):
                    return
                await until(reply, at_most_s=_CALL_AGAIN_S)
        finally:
            del self._answered[call]

    async def answer(self, **work: Callable[[], Awaitable[None]]) -> None:
        """Do the errands that are called for, as long as this runs."""
        under_way: set[str] = set()

        async def do(call: str, errand: Callable[[], Awaitable[None]]) -> None:
            try:
                await errand()
                if call not in work:
                    await self._db.write(lambda tx: tx.announce("replies", f"{call} {self._db.identity}"))
            except RoostError as error:
                logger.warning("cannot %s yet: %s", call.partition(" ")[0], error)
            except Exception:  # a bug must cost one attempt, not the process
                logger.exception("an errand for the cluster failed: %s", call)
            under_way.discard(call)

        async with anyio.create_task_group() as tasks:
            async for call in self._calls:
                for name, errand in work.items():
                    if call.partition(" ")[0] == name and call not in under_way:
                        under_way.add(call)
                        tasks.start_soon(do, call, errand)

    def _hear_reply(self, reply: str | None) -> None:
        call, _, term = (reply or "").rpartition(" ")
        if call in self._answered:
            self._answered[call].add(term)
            self._replies.ring()


class SharedHolds(Holds):
    """Those of every worker. One whose term has ended does not count, since it can name nothing any more."""

    def __init__(self, rollcall: RollCall) -> None:
        super().__init__()
        self._rollcall = rollcall

    def outwait(self, meanwhile: Callable[[], None]) -> None:
        from_thread.run(self._rollcall.call, "outwait")

    async def outwait_own(self) -> None:
        await anyio.to_thread.run_sync(super().outwait, from_thread.check_cancelled)
