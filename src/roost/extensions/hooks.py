"""Running hooks. The operator's come last, so that they judge what the workspace's have made of a call."""

import json
import time
from collections.abc import Sequence
from typing import Literal

from roost.errors import RoostError
from roost.extensions.answers import Answer, Values, rewritten
from roost.extensions.dialects import Question, questions
from roost.extensions.handlers import Failed, Refused, ask_command, ask_url
from roost.schema.base import printable
from roost.schema.events import HookFinished
from roost.schema.hooks import CommandHandler, Hook, HookSource
from roost.schema.mounts import WORKSPACE
from roost.schema.workspaces import Workspace
from roost.tools.hooking import Occurrence, Verdict
from roost.worker.egress.outlet import Outlet
from roost.worker.worker import Worker
from roost.workspaces.events import EventLog

_Outcome = tuple[Literal["passed", "rewrote", "blocked", "failed"], str | None]


class HookRunner:
    def __init__(self, worker: Worker, log: EventLog) -> None:
        self._worker = worker
        self._log = log

    async def __call__(
        self, declared: Sequence[Hook], workspace: Workspace, occurrence: Occurrence
    ) -> Verdict:
        verdict = Verdict()
        chain: dict[HookSource, Sequence[Hook]] = {
            "workspace": declared,
            "operator": workspace.settings.hooks,
        }
        for source, hooks in chain.items():
            outlet = self._worker.outlet(workspace.id if source == "workspace" else None)
            for question in (each for hook in hooks for each in questions(hook, occurrence)):
                began = time.monotonic()
                outcome = await self._consult(question, outlet, verdict)
                self._record(question, source, outcome, time.monotonic() - began)
                # What has already happened, the operator's hooks get to see whatever the others say.
                if verdict.blocked and occurrence.event.startswith("before_"):
                    return verdict
        return verdict

    async def _consult(self, question: Question, outlet: Outlet, verdict: Verdict) -> _Outcome:
        """Add one hook's say to `verdict`."""
        event, who = question.occurrence.event, f"the hook {question.hook.name}"
        payload = question.occurrence.payload | verdict.patch
        try:
            answer = Answer.parse(await self._ask(question, payload, outlet))
            verdict.context += answer.notes
            verdict.warnings += [f"{who}: {text}" for text in answer.warnings]
            if answer.refusal is not None:
                raise Refused(answer.refusal)
            patch, warnings = question.patch_in(answer, payload)
            patch = rewritten(event, payload, patch)
        except Refused as refusal:
            reason = str(refusal) or "it gave no reason"
            if event == "run_end":
                verdict.warnings.append(f"{who} objects to a run that has ended: {reason}")
            else:
                verdict.blocked = verdict.blocked or f"blocked by {who}: {reason}"
            return "blocked", reason
        except (Failed, RoostError) as error:
            cause = printable(str(error))
            if event.startswith("before_"):
                verdict.blocked = f"blocked because {who} failed: {cause}"
            else:
                verdict.warnings.append(f"{who} failed: {cause}")
            return "failed", cause
        verdict.patch |= patch
        verdict.warnings += [f"{who}: {text}" for text in warnings]
        return ("rewrote", ", ".join(patch)) if patch else ("passed", None)

    async def _ask(self, question: Question, payload: Values, outlet: Outlet) -> str:
        handler, occurrence = question.hook.handler, question.occurrence
        in_a_run = occurrence.run_id is not None
        if isinstance(handler, CommandHandler):
            async with self._worker.use(occurrence.sandbox_id, patient=in_a_run) as sandbox:
                return await ask_command(
                    handler, sandbox, _json(question.worded(payload, sandbox.paths.workspace))
                )
        env = {}
        if any("${env." in text for text in (handler.url, *handler.headers.values())):
            async with self._worker.use(occurrence.sandbox_id, patient=in_a_run) as sandbox:
                env = dict(sandbox.processes.env)
        return await ask_url(handler, outlet, env, _json(question.worded(payload, WORKSPACE)))

    def _record(self, question: Question, source: HookSource, outcome: _Outcome, duration_s: float) -> None:
        occurrence = question.occurrence
        self._log.emit(
            HookFinished(
                workspace_id=occurrence.workspace_id,
                session_id=occurrence.session_id,
                run_id=occurrence.run_id,
                hook=question.hook.name,
                source=source,
                event=occurrence.event,
                subject=printable(occurrence.subject[:300]),
                outcome=outcome[0],
                detail=outcome[1],
                duration_s=round(duration_s, 4),
            )
        )


def _json(values: Values) -> str:
    """One line, with letters as they are so that `grep` finds them. A lone surrogate becomes its escape."""
    return printable(json.dumps(values, ensure_ascii=False)) + "\n"
