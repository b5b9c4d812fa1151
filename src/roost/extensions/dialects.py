"""When a hook is asked, and in which words. One written for Open Agent Harness looks for that one's names."""

from dataclasses import dataclass

from roost.catalog.hooks import HARNESS_EVENTS, DeclaredHook
from roost.catalog.names import HARNESS_TOOLS
from roost.extensions.answers import Answer, Values
from roost.schema.hooks import Hook, fits
from roost.tools.hooking import Occurrence

_STATUSES = {"run_completed": "completed", "run_failed": "failed"}
_TRIGGER = "message"
_FILE_TOOLS = ("read", "write", "edit")
_CAPABILITIES = {
    "tool_input": "rewrite_tool_request",
    "tool_output": "rewrite_tool_response",
    "model_request": "rewrite_model_request",
    "model_response": "rewrite_model_response",
    "summary": "rewrite_context",
    "context": "rewrite_context",
}


@dataclass(frozen=True)
class Question:
    hook: Hook
    occurrence: Occurrence
    spelt: str
    """The event, as the hook names it."""

    @property
    def due(self) -> bool:
        event, subject, matcher = self.occurrence.event, self.occurrence.subject, self.hook.matcher
        if self.spelt in _STATUSES:
            return subject == _STATUSES[self.spelt] and (fits(matcher, _TRIGGER) or fits(matcher, subject))
        if "_context_" in self.spelt:
            return True
        other = HARNESS_TOOLS.get(subject) if event in ("before_tool", "after_tool") else None
        return fits(matcher, subject) or (other is not None and fits(matcher, other))

    def worded(self, payload: Values, cwd: str) -> Values:
        occurrence = self.occurrence
        envelope: Values = {
            "hook_event_name": self.spelt,
            "subject": occurrence.subject,
            "workspace_id": occurrence.workspace_id,
            "sandbox_id": occurrence.sandbox_id,
            "session_id": occurrence.session_id,
            "run_id": occurrence.run_id,
            "agent_name": occurrence.agent,
            "cwd": cwd,
        }
        return envelope | payload | (self._in_their_words(payload) if self.spelt in HARNESS_EVENTS else {})

    def patch_in(self, answer: Answer, payload: Values) -> tuple[Values, list[str]]:
        """The answer's patch in Roost's words, and a warning for each part that the hook may not rewrite."""
        patch = answer.rewrites
        allowed = self.hook.capabilities if isinstance(self.hook, DeclaredHook) else None
        lacking = {
            key: need for key, need in _CAPABILITIES.items() if allowed is not None and need not in allowed
        }
        warnings = [
            f"its patch of {key} needs the capability {lacking[key]}" for key in patch if key in lacking
        ]
        patch = {key: value for key, value in patch.items() if key not in lacking}
        suppresses = answer.suppressOutput and (allowed is None or "suppress_output" in allowed)
        if suppresses and self.occurrence.event == "after_tool":
            patch["tool_output"] = ""
        return self._in_our_words(patch, payload) if self.spelt in HARNESS_EVENTS else patch, warnings

    def _in_their_words(self, payload: Values) -> Values:
        subject = self.occurrence.subject
        theirs: Values = {"effective_agent_name": self.occurrence.agent, "trigger_type": _TRIGGER}
        if isinstance(given := payload.get("tool_input"), dict):
            theirs["tool_name"] = HARNESS_TOOLS.get(subject, subject)
            if subject in _FILE_TOOLS and "path" in given:
                theirs["tool_input"] = given | {"file_path": given["path"]}
        if self.occurrence.event in ("before_model", "after_model"):
            theirs["model_ref"] = subject
        if "_context_build" in self.spelt and isinstance(request := payload.get("model_request"), dict):
            theirs["context"] = {"messages": request.get("messages")}
        if "summary" in payload:
            theirs["context"] = {"summaryText": payload["summary"]}
        return theirs | {"run_status": payload.get("status", "running")}

    def _in_our_words(self, patch: Values, payload: Values) -> Values:
        patch = dict(patch)
        new, old = patch.get("tool_input"), payload.get("tool_input")
        if self.occurrence.subject in _FILE_TOOLS and isinstance(new, dict) and isinstance(old, dict):
            patch["tool_input"] = new = dict(new)
            if (path := new.pop("file_path", old.get("path"))) != old.get("path"):
                new["path"] = path
        if isinstance(context := patch.get("context"), dict) and context.keys() == {"summaryText"}:
            patch["summary"] = context["summaryText"]
            del patch["context"]
        return patch


def questions(hook: Hook, occurrence: Occurrence) -> list[Question]:
    """Several where Open Agent Harness has several events for one of Roost's."""
    if occurrence.event not in hook.events:
        return []
    names = hook.spelt if isinstance(hook, DeclaredHook) else (occurrence.event,)
    possible = (Question(hook, occurrence, name) for name in names)
    return [
        each
        for each in possible
        if HARNESS_EVENTS.get(each.spelt, each.spelt) == occurrence.event and each.due
    ]
