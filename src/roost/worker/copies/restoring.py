"""Turning a copy into another tree, so that it ends up whole, old or new, whatever happens on the way.

The new files are first written to a staging folder. Up to there a failure leaves the old tree. Once they are
all on disk that is recorded, and from there on the only way is forward: renames, which can be repeated.
"""

import logging
import secrets
from collections.abc import Sequence
from functools import partial
from typing import Literal

import anyio

from roost.db.database import Transaction
from roost.errors import Conflict, Corrupt, RoostError
from roost.sandbox import trees as guest
from roost.sandbox.link import Link
from roost.schema.base import ErrorDetail, new_id
from roost.schema.events import CheckpointFailed, VersionAdded
from roost.schema.snapshots import Actor
from roost.store.trees import Id
from roost.store.writer import writing
from roost.worker.copies import attribution, steps, systems
from roost.worker.copies.attribution import Account, Blame
from roost.worker.copies.copy import Copy
from roost.worker.copies.records import Restoring
from roost.worker.copies.saving import describe
from roost.worker.copies.scanner import Request
from roost.workspaces import footprints, heads, rewinds, snapshots, versions

logger = logging.getLogger(__name__)


def intent(
    reason: Literal["restore", "import"], detail: str, undoes: Sequence[str] = (), *, rewinds: bool = False
) -> Restoring:
    staging, snapshot_id = f".roost-{secrets.token_hex(6)}", new_id(snapshots.ID_PREFIX)
    return Restoring(
        staging=staging,
        reason=reason,
        detail=detail,
        undoes=list(undoes),
        rewinds=rewinds,
        snapshot_id=snapshot_id,
    )


async def restore(copy: Copy, target: Id, restoring: Restoring, system: Id | None) -> str | None:
    """Returns the id of the safety snapshot. The caller has locked, frozen and saved the copy."""
    facilities = copy.facilities
    before = await systems.capture(copy) if system else None
    try:
        describing = partial(describe, system=before and before.info)
        safety = await facilities.in_thread(describing, facilities.store, copy, copy.head, "safety")
    except Corrupt:  # a restore is the way out of a damaged state
        safety = None

    def begin(tx: Transaction) -> None:
        if safety:
            snapshots.add(tx, facilities.log, safety, copy.head, before.tree if before else None)
        if copy.record:
            copy.update_record(
                tx, state="restoring", target=target, target_system=system, restore=restoring, flushed=False
            )

    await facilities.log.write(begin)
    if copy.record is None:  # there are no files to change, only the head
        await facilities.in_thread(_conclude, copy, target, system, restoring)
    else:
        await _carry_out(copy)
    return safety.id if safety else None


async def resume(copy: Copy) -> None:
    """After a crash. If the restore cannot be done and has not touched the tree, it is given up."""
    try:
        await _carry_out(copy)
    except RoostError as error:
        if copy.record and copy.record.state != "ready":
            raise
        logger.warning("the restore of workspace %s did not finish: %s", copy.id, error)
        copy.facilities.log.emit(CheckpointFailed(workspace_id=copy.id, error=ErrorDetail.of(error)))


async def _carry_out(copy: Copy) -> None:
    try:
        async with copy.maintenance() as link:
            await copy.facilities.in_thread(_Restore(copy, link).run)
    finally:
        if tenant := copy.tenant:
            if copy.record and copy.record.state != "ready":  # nothing may run on half a tree
                tenant.sandbox.link.abort("a restore was cut short, and the next use finishes it")
            with anyio.CancelScope(shield=True):
                await tenant.guard()  # a file that was replaced has lost its protection


class _Restore:
    """In a thread."""

    def __init__(self, copy: Copy, link: Link) -> None:
        assert copy.record
        assert copy.record.restore
        assert copy.record.target
        self._copy = copy
        self._link = link
        self._facilities = copy.facilities
        self._target = copy.record.target
        self._system = copy.record.target_system
        self._restoring = copy.record.restore
        self._staging = self._restoring.staging.encode()

    def run(self) -> None:
        if self._restoring.phase == "abandoned":
            return self._abandon()
        if self._restoring.phase == "staged":
            self._save_what_the_host_did()
            plan = self._plan()
        else:
            try:
                plan = self._stage()
                self._save_what_the_host_did()
            except RoostError:
                try:
                    self._abandon()  # first, since the staged files may have taken the database's last room
                except RoostError:
                    self._enter("abandoned")
                raise
            self._enter("staged")
        failures = guest.apply(self._link, steps.bare(plan.commit), persevere=True)
        guest.discard(self._link, self._staging)
        _conclude(self._copy, self._target, self._system, self._restoring)
        if failures:
            raise Conflict(
                f"the rest was restored, but not {'; '.join(failures)[:2000]}",
                hint="something that no snapshot holds is in the way; a safety snapshot was taken",
            )
        return None

    def _plan(self) -> steps.Plan:
        return steps.plan(self._facilities.store, self._copy.head.tree, self._target, self._staging)

    def _stage(self) -> steps.Plan:
        guest.discard(self._link, self._staging)
        plan = self._plan()
        with self._facilities.progresses.of(self._copy.id, self._restoring.reason, plan.size) as advance:
            guest.apply(self._link, plan.staging(self._facilities.store, advance))
        return plan

    def _enter(self, phase: Literal["staged", "abandoned"]) -> None:
        self._restoring = self._restoring.model_copy(update={"phase": phase})
        self._facilities.commit(partial(self._copy.update_record, restore=self._restoring))

    def _abandon(self) -> None:
        guest.discard(self._link, self._staging)
        self._facilities.commit(partial(_be_ready, self._copy))

    def _save_what_the_host_did(self) -> None:
        """Its owner may have worked in the folder meanwhile. This is a snapshot, but never the head."""
        copy, facilities = self._copy, self._facilities
        if not copy.attached:
            return
        with (
            writing(facilities.store) as writer,
            facilities.progresses.of(copy.id, "snapshot", None) as advance,
        ):
            request = Request(self._link, copy.leave_out(running=False), whole="a restore was under way")
            scanned = copy.scanner.scan(writer, copy.head.tree, copy.scanner.order(request), advance)
            found = copy.head._replace(tree=scanned.tree)
            writer.finish()
            if found != copy.head:
                safety = describe(writer, copy, found, "safety")
                facilities.commit(lambda tx: snapshots.add(tx, facilities.log, safety, found))


def _be_ready(copy: Copy, tx: Transaction) -> None:
    copy.update_record(tx, state="ready", target=None, target_system=None, restore=None)


def _conclude(copy: Copy, target: Id, system: Id | None, restoring: Restoring) -> None:
    facilities, head = copy.facilities, copy.head._replace(tree=target)
    try:
        account = attribution.account(
            facilities.store, copy.head.tree, target, Blame({}, [Actor(via="api")], firm=True)
        )
    except Corrupt:
        account = Account()
    facts = {"changed": account.changed, "files": account.files, "actors": account.actors}
    snapshot = describe(facilities.store, copy, head, "restore", id=restoring.snapshot_id, **facts)

    def change(tx: Transaction) -> None:
        copy.advance(tx, head)
        if copy.record:
            _be_ready(copy, tx)
        if system:
            heads.set_next_system(tx, copy.id, system)
        snapshots.add(tx, facilities.log, snapshot, head)
        number = versions.add(tx, copy.id, restoring.reason, restoring.detail, snapshot.id)
        facilities.log.append(
            tx,
            VersionAdded(
                workspace_id=copy.id, number=number, reason=restoring.reason, detail=restoring.detail
            ),
        )
        if restoring.undoes:
            footprints.mark_undone(tx, restoring.undoes)
        if restoring.rewinds:
            rewinds.mark(tx, facilities.log, restoring.undoes)

    facilities.commit(change)
