"""Asking hooks about a run's own steps. Those about tools are the dispatcher's to ask."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from roost.engine.transcript import Transcript
from roost.schema.hooks import Hook, HookEvent
from roost.schema.workspaces import Workspace
from roost.tools.hooking import Hooks, Occurrence, Verdict, listens


@dataclass
class Consultant:
    hooks: Hooks
    declared: Sequence[Hook]
    transcript: Transcript
    workspace: Workspace
    """As of the current step."""
    agent: str | None = None

    def listens(self, event: HookEvent) -> bool:
        return listens(self.declared, self.workspace, event)

    async def __call__(self, event: HookEvent, subject: str, payload: dict[str, JsonValue]) -> Verdict:
        ticket = self.transcript.ticket
        ids = (ticket.workspace_id, ticket.sandbox_id, ticket.session_id, ticket.run_id)
        verdict = await self.hooks(
            self.declared, self.workspace, Occurrence(event, subject, payload, *ids, self.agent)
        )
        for warning in verdict.warnings:
            await self.transcript.warn(warning)
        return verdict
