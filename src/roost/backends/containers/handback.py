"""Giving the sandbox's user what root has left on the host, which the server might be unable to delete.

The debt is noted before root gets to work, and so is also paid after a crash.
"""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from weakref import WeakValueDictionary

import anyio
from pydantic import BaseModel

from roost.backends.containers.engine import Container, Engine, first_line
from roost.backends.containers.notes import Notes
from roost.backends.containers.survey import Survey
from roost.backends.etc import TOOLKIT
from roost.backends.mounting.layout import Bind
from roost.errors import RoostError, SandboxFailed
from roost.schema.sandboxes import User

logger = logging.getLogger(__name__)

_CAPABILITIES = ("CHOWN", "DAC_OVERRIDE", "FOWNER")
_SCRIPT = f"import sys; sys.path.append('{TOOLKIT}/guest'); from roost_guest.handback import main; main()"
_PATIENCE_S = 600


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
        self.at_work: set[str] = set()
        """The workspaces whose root may be changing owners now."""
        self._turns: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def owing(
        self, workspace_id: str, container: Container, image: str, user: User
    ) -> AsyncIterator[None]:
        """The block runs the container."""
        folders = {bind.source for bind in container.binds if bind.writable}
        async with self._turn(workspace_id):
            earlier = self._debts.all.get(workspace_id)
            folders |= earlier.folders if earlier else set()
            await self._debts.put(
                workspace_id, _Debt(image=image, folders=folders, uid=user.uid, gid=user.gid)
            )
            self.at_work.add(workspace_id)
        try:
            yield
        finally:
            self.at_work.remove(workspace_id)
            with anyio.CancelScope(shield=True):
                await self.pay(workspace_id)

    async def pay_all(self) -> None:
        for workspace_id in list(self._debts.all):
            await self.pay(workspace_id)

    async def pay(self, workspace_id: str) -> RoostError | None:
        """Whatever is due. If that fails it stays due, and this says why."""
        async with self._turn(workspace_id):
            if (debt := self._debts.all.get(workspace_id)) and workspace_id not in self.at_work:
                try:
                    await self._hand_back(workspace_id, debt)
                except RoostError as error:
                    logger.warning("workspace %s may still have files of root's: %s", workspace_id, error)
                    return error
                await self._debts.put(workspace_id, None)
        return None

    def _turn(self, workspace_id: str) -> anyio.Lock:
        return self._turns.setdefault(workspace_id, anyio.Lock(fast_acquire=True))

    async def _hand_back(self, workspace_id: str, debt: _Debt) -> None:
        """In the image as it comes, since root could have changed any program of the system."""
        # One that lies in another is left out: by now it may be a symlink, which the engine would follow.
        tops = [each for each in debt.folders if debt.folders.isdisjoint(each.parents) and each.is_dir()]
        if not tops:
            return
        survey = await self._survey(debt.image)
        assert survey.python
        binds = [Bind(folder, f"/mnt/{place}", writable=True) for place, folder in enumerate(tops)]
        arguments = [str(debt.uid), str(debt.gid), *(bind.path for bind in binds)]
        command = [survey.python, "-I", "-S", "-c", _SCRIPT, *arguments]
        binds.append(Bind(self._toolkit, TOOLKIT, writable=False))
        container = Container(f"{workspace_id}-handback", survey.image, command, 0, 0, binds, _CAPABILITIES)
        async with self._engine.run(container) as running:
            if await first_line(running, _PATIENCE_S) != b"done":
                raise SandboxFailed(running.last_words() or "the container gave no answer", hint=None)
