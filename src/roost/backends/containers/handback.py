"""Giving the sandbox's user what root has left on the host, which the server might not even be able to delete.

The debt is noted before root gets to work, and so is also paid after a crash.
"""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
from pydantic import BaseModel

from roost.backends.containers.engine import Container, Engine
from roost.backends.containers.notes import Notes
from roost.backends.containers.survey import Survey
from roost.backends.etc import TOOLKIT
from roost.backends.mounting.layout import Bind
from roost.errors import RoostError, SandboxFailed

logger = logging.getLogger(__name__)

_CAPABILITIES = ("CHOWN", "DAC_OVERRIDE", "FOWNER")
_SCRIPT = f"import sys; sys.path.append('{TOOLKIT}/guest'); from roost_guest.handback import main; main()"
_PATIENCE_S = 600
_DONE = b"done\n"


class _Debt(BaseModel):
    image: str
    folders: set[Path]
    uid: int
    gid: int


class Handback:
    def __init__(
        self, engine: Engine, folder: Path, toolkit: Path, survey: Callable[[str], Awaitable[Survey]]
    ) -> None:
        self._engine = engine
        self._debts = Notes(folder, _Debt)
        self._toolkit = toolkit
        self._survey = survey
        self._at_work: set[str] = set()

    @asynccontextmanager
    async def owing(self, workspace_id: str, container: Container, uid: int, gid: int) -> AsyncIterator[None]:
        """The block runs the container."""
        folders = {bind.source for bind in container.binds if bind.writable}
        earlier = self._debts.all.get(workspace_id)
        folders |= earlier.folders if earlier else set()
        self._at_work.add(workspace_id)
        try:
            debt = _Debt(image=container.image.name, folders=folders, uid=uid, gid=gid)
            await self._debts.put(workspace_id, debt)
            yield
        finally:
            with anyio.CancelScope(shield=True):
                await self._try(workspace_id)
            self._at_work.remove(workspace_id)

    async def catch_up(self, workspace_id: str | None = None) -> bool:
        """Pay what a crash or the engine's absence has left, of one workspace or all. True if that is done."""
        paid = True
        for each in [workspace_id] if workspace_id else list(self._debts.all):
            if each in self._debts.all and each not in self._at_work:
                paid &= await self._try(each)
        return paid

    async def forgive(self, workspace_id: str) -> None:
        await self._debts.put(workspace_id, None)

    async def _try(self, workspace_id: str) -> bool:
        try:
            if debt := self._debts.all.get(workspace_id):
                await self._pay(workspace_id, debt)
        except RoostError as error:
            logger.warning("workspace %s may still have files of root's: %s", workspace_id, error.message)
            return False
        await self.forgive(workspace_id)
        return True

    async def _pay(self, workspace_id: str, debt: _Debt) -> None:
        """In the image as it comes, since root could have changed any program of the system."""
        survey = await self._survey(debt.image)
        assert survey.python
        # One that lies in another is left out: by now it may be a symlink, which the engine would follow.
        tops = [each for each in debt.folders if debt.folders.isdisjoint(each.parents) and each.is_dir()]
        binds = [Bind(folder, f"/mnt/{place}", writable=True) for place, folder in enumerate(tops)]
        arguments = [str(debt.uid), str(debt.gid), *(bind.path for bind in binds)]
        command = [survey.python, "-I", "-S", "-c", _SCRIPT, *arguments]
        binds.append(Bind(self._toolkit, TOOLKIT, writable=False))
        container = Container(f"{workspace_id}-handback", survey.image, command, 0, 0, binds, _CAPABILITIES)
        answer = b""
        async with self._engine.run(container) as running:
            with anyio.move_on_after(_PATIENCE_S), suppress(anyio.EndOfStream, anyio.BrokenResourceError):
                while len(answer) < len(_DONE):
                    answer += await running.stdio.receive()
            if answer != _DONE:
                raise SandboxFailed(running.last_words() or "the container gave no answer", hint=None)
