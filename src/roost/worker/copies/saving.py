"""Saving a copy to the store: checkpoints, snapshots and flushes."""

import math
import time
from collections.abc import Callable
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, field, replace

from roost import metrics
from roost.db.database import Transaction
from roost.db.idempotency import Claim
from roost.errors import Busy, Corrupt, RoostError, SandboxLost
from roost.sandbox.activity import Suspect
from roost.sandbox.link import Link
from roost.sandbox.trees import Skip
from roost.schema.base import ErrorDetail, Model, new_id, now
from roost.schema.events import CheckpointFailed
from roost.schema.snapshots import Actor, Reason, Skipped, Snapshot
from roost.store import trees
from roost.store.trees import Trees
from roost.store.writer import Writer
from roost.worker.copies import attribution
from roost.worker.copies.attribution import Account
from roost.worker.copies.copy import Copy
from roost.worker.copies.scanner import Order, Request, Scanned
from roost.worker.copies.systems import StoredSystem
from roost.worker.objects import mounts
from roost.workspaces import footprints, snapshots, versions
from roost.workspaces.heads import Head

_Change = Callable[[Transaction], None]

_LISTED_SKIPS = 100
_THIN_EVERY = 25
_THOROUGH: dict[Reason, str] = {
    "requested": "a snapshot was asked for",
    "run_end": "a run ended",
    "flush": "the copy was flushed",
    "fork": "a fork was asked for",
}


@dataclass(frozen=True)
class Occasion:
    reason: Reason
    name: str | None = None
    exact: bool = False
    """Walk the workspace whatever the reason: someone is about to rely on the result."""
    home: bool = False
    """Save the home whatever the reason."""
    ending: Actor | None = None
    """The run that has come to its end."""
    claim: Claim | None = None
    system: StoredSystem | None = None
    along: _Change | None = None
    """Commits with the new head, if there is one."""

    @property
    def thorough(self) -> bool:
        """The home is saved too."""
        return self.home or self.reason in _THOROUGH

    @property
    def may_back_off(self) -> bool:
        return self.reason in ("change", "tool_call") and not (self.exact or self.home)

    @property
    def whole(self) -> str | None:
        return _THOROUGH.get(self.reason) or ("the exact state was needed" if self.exact else None)


@dataclass(frozen=True)
class Saved:
    snapshot: Snapshot | None = None
    skips: list[Skip] = field(default_factory=list)
    """In the workspace."""
    all_skips: list[Skipped] = field(default_factory=list)
    skip_reasons: set[str] = field(default_factory=set)


class _Pending(Model):
    pending: bool
    quiet: bool


class _Barred(Exception):
    """Modes have kept something from the sandbox's guest that a maintenance guest can read."""


async def save(copy: Copy, occasion: Occasion, *, through: Link | None = None) -> Saved:
    """Make the head what the copy holds. The caller has the lock, and has made any copy ready.

    It goes `through` a maintenance guest, or the sandbox's own, or one that it starts if there is need.
    """
    facilities, copy.saved_in = copy.facilities, None
    try:
        saved = await _save(copy, occasion, through)
        if occasion.reason == "flush":
            await mounts.write_back(copy)
    except RoostError as error:
        if (
            not isinstance(error, SandboxLost)
            and getattr(facilities.errors.get(copy.id), "code", None) != error.code
        ):
            facilities.log.emit(CheckpointFailed(workspace_id=copy.id, error=ErrorDetail.of(error)))
        facilities.errors[copy.id] = error
        metrics.CHECKPOINTS["failed"].inc()
        raise
    finally:
        if copy.scanner.behind or copy.scanner.due_at < math.inf:
            copy.nudge.cancel()
    facilities.errors.pop(copy.id, None)
    metrics.CHECKPOINTS["saved" if saved.snapshot else "unchanged"].inc()
    return saved


def describe(source: Trees, copy: Copy, head: Head, reason: Reason, **facts: object) -> Snapshot:
    size, entries = trees.totals(source.tree(head.tree))
    given = {
        "id": new_id(snapshots.ID_PREFIX),
        "workspace_id": copy.id,
        "reason": reason,
        "created_at": now(),
    }
    return Snapshot.model_validate(given | {"size": size, "entries": entries} | facts)


async def _save(copy: Copy, occasion: Occasion, through: Link | None) -> Saved:
    facilities, tenant, record = copy.facilities, copy.tenant, copy.record
    if record and record.state != "ready":
        raise Busy("a restore of this workspace has yet to finish", hint="the next use finishes it")
    if through:
        return await _Saving(copy, occasion).run(through)
    if tenant is None or tenant.sandbox.link.ended:
        if record is None or (record.flushed and not copy.attached):
            return await _Saving(copy, occasion).run(None)
        async with copy.maintenance() as link:
            return await _Saving(copy, occasion).run(link)

    link = tenant.sandbox.link
    saving = _Saving(copy, occasion)
    owed = copy.scanner.behind or (copy.scanner.due_at < math.inf and not occasion.may_back_off)
    owed = owed or bool(occasion.whole) or occasion.home or tenant.sandbox.activity.has_changes
    if not (owed or (answer := await link.call("scan.pending", _Pending)).pending):
        saving.settle(quiet=answer.quiet)
        return Saved()
    with suppress(_Barred):
        return await saving.run(link, live=True, watch=await facilities.watches.grant(link))
    async with copy.maintenance() as link:
        return await saving.run(link)


class _Saving:
    """One save. A thread stores what has changed, and then the event loop commits that."""

    def __init__(self, copy: Copy, occasion: Occasion) -> None:
        self._copy = copy
        self._facilities = copy.facilities
        self._occasion = occasion
        self._tenant = copy.tenant
        self._suspects: list[Suspect] = []
        self._quiet = False
        self._claims = dict(copy.tenant.sandbox.activity.claims) if copy.tenant else {}
        self._lull = copy.tenant.sandbox.link.lull if copy.tenant else None

    async def run(self, link: Link | None, *, live: bool = False, watch: bool = False) -> Saved:
        """With the `live` sandbox's guest or a maintenance guest; or with none, if the head is up to date."""
        copy, facilities = self._copy, self._facilities
        order = self._order(link, live, watch) if link else None
        # A short walk is over by the time that a thread has woken. A long one waits for its thread.
        early = order.channel.opened_now() if order and copy.watching and not order.request.whole else None
        with facilities.store.holds.hold():  # from the thread's first blob to the commit that names them
            with early or nullcontext():
                saved, change = await facilities.in_thread(self._store, order, live)
            if change:
                await facilities.log.write(change)
        copy.scanner.saved()
        facilities.interrupted.pop(copy.id, None)
        self.settle(quiet=self._quiet)
        return saved

    def settle(self, *, quiet: bool) -> None:
        """All that happened before this save began is accounted for. If `quiet`, no process was running."""
        if self._tenant:
            self._tenant.sandbox.activity.settle(self._claims)
        self._copy.saved_in = self._lull if quiet else None

    def _order(self, link: Link, live: bool, watch: bool) -> Order:
        copy, occasion = self._copy, self._occasion
        copy.scanned_at = time.monotonic()
        request = Request(
            link,
            copy.leave_out(running=live),
            whole=occasion.whole,
            watch=watch,
            back_off=occasion.may_back_off,
            unsure=not live and self._tenant is not None and copy.restless,
        )
        return copy.scanner.order(request)

    def _store(self, order: Order | None, live: bool) -> tuple[Saved, _Change | None]:
        copy = self._copy
        with closing(Writer(self._facilities.store)) as writer:
            scans = self._scan(writer, order) if order else []
            if live:
                self._suspects, self._quiet = scans[0].suspects, scans[0].quiet
                copy.watching, copy.restless = scans[0].watching, any(each.running for each in self._suspects)
                if not copy.attached and any("unreadable" in each.skip_reasons for each in scans):
                    raise _Barred
            return self._seal(writer, scans)

    def _scan(self, writer: Writer, order: Order) -> list[Scanned]:
        """The workspace, and then perhaps the home."""
        copy, occasion = self._copy, self._occasion
        with self._facilities.progresses.of(copy.id, "snapshot", None) as advance:
            scans = [copy.scanner.scan(writer, copy.head.tree, order, advance)]
            if occasion.thorough:
                of_home = replace(order.request, home=True, whole=occasion.whole or "the home is not watched")
                scans.append(copy.scanner.scan(writer, copy.head.home, copy.scanner.order(of_home), advance))
        if not copy.remote and copy.folders.missing():  # a remote one takes its guest with it
            raise SandboxLost(
                "the workspace's copy has gone from the disk", hint="the next use makes it anew"
            )
        return scans

    def _seal(self, writer: Writer, scans: list[Scanned]) -> tuple[Saved, _Change | None]:
        copy, occasion, old = self._copy, self._occasion, self._copy.head
        head = Head(scans[0].tree if scans else old.tree, scans[1].tree if scans[1:] else old.home, old.epoch)
        activity = self._tenant.sandbox.activity if self._tenant else None
        culprits = attribution.blame(
            # The scan may have seen a write that came after this save began. The next save settles its claim.
            self._claims | (activity.latest_claims() if activity else {}),
            activity,
            self._suspects,
            attached=copy.attached,
            interrupted=self._facilities.interrupted.get(copy.id, []),
            ending=occasion.ending,
        )
        try:
            account = attribution.account(writer, old.tree, head.tree, culprits)
            prints = list(attribution.footprints(writer, old.tree, head.tree, culprits, account.runs))
        except Corrupt:  # the old state cannot be read, which is all the more reason to save the new
            account, prints = Account(changed=1), []
        skipped = [Skipped(path=trees.shown(path), reason="postponed") for path in copy.scanner.postponed()]
        skipped += [
            Skipped(path=prefix + trees.shown(skip.path), reason=skip.reason)
            for prefix, scan in zip(("", "~/"), scans, strict=False)
            for skip in scan.skips
        ]
        snapshot = None
        if account.changed or head.home != old.home or occasion.reason == "requested":
            facts = {
                "name": occasion.name,
                "changed": account.changed,
                "files": account.files,
                "actors": account.actors,
                "system": occasion.system and occasion.system.info,
            }
            walked = scans[0].walked if scans else None
            snapshot = describe(
                writer, copy, head, occasion.reason, skipped=skipped[:_LISTED_SKIPS], walked=walked, **facts
            )
        writer.seal()  # a crash before the commit leaves garbage, never a broken head

        def change(tx: Transaction) -> None:
            writer.record(tx)
            copy.advance(tx, head)
            if snapshot:
                self._add(tx, snapshot, head)
            for run_id, footprint, firm in prints:
                footprints.add(tx, copy.id, run_id, footprint, only_if_running=not firm)
            if occasion.along:
                occasion.along(tx)

        reasons = {reason for scan in scans for reason in scan.skip_reasons}
        saved = Saved(snapshot, scans[0].skips if scans else [], skipped, reasons)
        return saved, change if snapshot or head != old or writer.stored else None

    def _add(self, tx: Transaction, snapshot: Snapshot, head: Head) -> None:
        copy, system = self._copy, self._occasion.system
        snapshots.add(tx, self._facilities.log, snapshot, head, system.tree if system else None)
        if snapshot.reason == "requested":
            versions.add(tx, copy.id, "snapshot", snapshot.name or "", snapshot.id)
        if self._occasion.claim:
            self._occasion.claim.make(tx, snapshot.id)
        copy.unthinned = (copy.unthinned + 1) % _THIN_EVERY
        if not copy.unthinned:
            snapshots.thin(tx, copy.id, self._facilities.config)
