"""Holding a call to the workspace's approval rules, and asking a person where they say so."""

from contextlib import AbstractAsyncContextManager
from datetime import timedelta

import anyio

from roost.errors import Conflict, Denied
from roost.guest.tree import beneath
from roost.masking import mask
from roost.sandbox.sandbox import Sandbox
from roost.schema.approvals import Approval
from roost.schema.base import Input, new_id, now, printable
from roost.schema.mounts import absolute
from roost.schema.settings import Settings
from roost.schema.workspaces import Workspace
from roost.tools import aiming, policy, previews
from roost.tools.approvals import Approvals, key_of
from roost.tools.calls import Call
from roost.worker.errands import Errands, check_bound
from roost.worker.worker import Worker

_DO_WITHOUT = "do not try to get around this; do without it, or say what you need"


class Clearance:
    def __init__(self, worker: Worker, errands: Errands, approvals: Approvals) -> None:
        self._worker = worker
        self._errands = errands
        self._approvals = approvals

    async def clear(self, call: Call, arguments: Input) -> None:
        """Return if the call may go ahead, however long that takes to learn. Raises Denied."""
        workspace = await self._worker.workspace(call.kit.sandbox_id)
        cause = await self._judge(call, arguments, workspace.settings)
        if cause is None and not call.attendant.may_have_asked():
            return
        key = key_of(call.origin.run_id or "", call.id, dict(call.arguments))
        if (approval := await self._approvals.by_key(key)) is None:
            if cause is None:
                return
            approval = await self._draft(call, arguments, workspace, cause)
        approval = await self._await(call, approval, key)
        if approval.status == "expired":
            raise Denied("nobody approved this call in time", hint=_DO_WITHOUT)
        if approval.status != "approved":
            reason = f": {approval.reason}" if approval.reason else ""
            raise Denied(f"the user denied this call{reason}", hint=_DO_WITHOUT)
        # Days may have passed, and a rule that denies it now is the later word.
        await self._judge(call, arguments, (await self._worker.workspace(workspace.id)).settings)
        if previews.overwrites(arguments) and await self._preview(call, arguments) != approval.diff:
            raise Conflict(
                "the file has changed since the user was shown this call, so it was not overwritten",
                hint="read it again",
            )

    async def _judge(self, call: Call, arguments: Input, settings: Settings) -> str | None:
        """Why it has to ask, if it does."""
        if aim := aiming.aim_of(arguments):
            check_bound(aim, settings)
        tool = call.kit.tools[call.name]
        computer = aiming.computer_of(tool, arguments, settings)
        rules = policy.in_force(settings.approval, computer, changes=aiming.changes(tool, arguments))
        if not rules.rules:
            ruling, cause = policy.judge(rules, call.name, {})
        else:
            given = arguments.model_dump(mode="json")
            paths = [
                place
                for path in policy.paths_of(rules, call.name, given)
                for place in await self._paths(call, arguments, path)
            ]
            ruling, cause = await anyio.to_thread.run_sync(policy.judge, rules, call.name, given, paths)
        cause = f"on the computer {computer}, {cause}" if computer else cause
        if ruling == "deny":
            raise Denied(f"this call is not allowed: {cause}", hint=_DO_WITHOUT)
        return cause if ruling == "ask" else None

    def _sandbox(self, call: Call, arguments: Input) -> AbstractAsyncContextManager[Sandbox]:
        patient = call.origin.via == "run"
        return self._errands.use(call.kit.sandbox_id, aiming.aim_of(arguments), patient=patient)

    async def _paths(self, call: Call, arguments: Input, path: str) -> list[str]:
        """As the rules spell them, also on a backend that has the workspace somewhere else."""
        async with self._sandbox(call, arguments) as sandbox:
            places = {sandbox.paths.workspace: absolute("."), sandbox.paths.home: absolute("~")}
            return [
                next((places[top] + each[len(top) :] for top in places if beneath(each, top)), each)
                for each in await sandbox.files.resolve(path)
            ]

    async def _preview(self, call: Call, arguments: Input) -> str | None:
        if not previews.has_preview(arguments):
            return None
        async with self._sandbox(call, arguments) as sandbox:
            return mask(await previews.preview(sandbox, arguments))

    async def _draft(self, call: Call, arguments: Input, workspace: Workspace, cause: str) -> Approval:
        timeout_s = workspace.settings.approval.timeout_s
        return Approval(
            id=new_id("a"),
            workspace_id=workspace.parent_id or workspace.id,
            sandbox_id=workspace.id,
            session_id=call.origin.principal.session_id,
            run_id=call.origin.principal.run_id,
            via=call.origin.via,
            call_id=printable(call.id),
            tool=call.name,
            arguments=mask(dict(call.arguments)),
            diff=await self._preview(call, arguments),
            cause=mask(cause),
            status="pending",
            created_at=now(),
            expires_at=now() + timedelta(seconds=timeout_s) if timeout_s else None,
        )

    async def _await(self, call: Call, approval: Approval, key: str) -> Approval:
        try:
            with call.attendant.waiting():
                await self._approvals.request(approval, key, asker_id=call.origin.run_id)
                return await self._approvals.answer(approval.id)
        except BaseException:
            if call.origin.via != "run":  # a run's outlives the server, and is closed at the run's end
                with anyio.CancelScope(shield=True):
                    await self._approvals.abandon(approval.id)
            raise
