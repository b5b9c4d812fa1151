"""What a hook may answer. Anything else is nonsense, which from a guard must not pass for a yes."""

import json
from typing import Literal

from pydantic import Field, JsonValue, ValidationError

from roost.catalog.models import Temperature
from roost.extensions.handlers import Failed
from roost.schema.base import Input, explain
from roost.schema.hooks import HookEvent

_MAX_CONTEXT = 10_000
_MAX_REMARK = 2000

Values = dict[str, JsonValue]


class _Specific(Input):
    hookEventName: str | None = None
    additionalContext: str | None = None
    patch: Values = Field(default_factory=dict)


class Answer(Input):
    decision: Literal["allow", "approve", "block", "deny"] | None = None
    reason: str | None = None
    patch: Values = Field(default_factory=dict)
    context: str | None = None
    warning: str | None = None

    # The same in Open Agent Harness's words.
    proceed: bool = Field(True, alias="continue", strict=True)
    stopReason: str | None = None
    suppressOutput: bool = False
    systemMessage: str | None = None
    hookSpecificOutput: _Specific | None = None

    @classmethod
    def parse(cls, text: str) -> "Answer":
        try:
            answer = cls.model_validate_json(text.lstrip("\ufeff").strip() or "{}")
            json.dumps(answer.rewrites, allow_nan=False)
        except ValidationError as error:
            raise Failed(f"its answer is not understood: {explain(error.errors())[:_MAX_REMARK]}") from None
        except ValueError:
            raise Failed("its patch holds a number that JSON does not have") from None
        return answer

    @property
    def refusal(self) -> str | None:
        if self.proceed and self.decision not in ("block", "deny"):
            return None
        return (self.reason or self.stopReason or "")[:_MAX_REMARK]

    @property
    def rewrites(self) -> Values:
        return self.patch | (self.hookSpecificOutput.patch if self.hookSpecificOutput else {})

    @property
    def notes(self) -> list[str]:
        more = self.hookSpecificOutput and self.hookSpecificOutput.additionalContext
        return [text[:_MAX_CONTEXT] for text in (self.context, self.systemMessage, more) if text]

    @property
    def warnings(self) -> list[str]:
        return [self.warning[:_MAX_REMARK]] if self.warning else []


class _Nothing(Input):
    pass


class _ToolCall(Input):
    tool_input: Values = Field(default_factory=dict)


class _ToolResult(Input):
    tool_output: str = ""


class _RequestParts(Input):
    system: str = ""
    temperature: Temperature | None = None


class _Request(Input):
    model_request: _RequestParts = _RequestParts()


class _ResponseParts(Input):
    text: str = ""


class _Response(Input):
    model_response: _ResponseParts = _ResponseParts()


class _Summary(Input):
    summary: str = Field("", min_length=1)


_PATCHES: dict[HookEvent, type[Input]] = {
    "before_tool": _ToolCall,
    "after_tool": _ToolResult,
    "before_model": _Request,
    "after_model": _Response,
    "after_compaction": _Summary,
}


def rewritten(event: HookEvent, payload: Values, patch: Values) -> Values:
    """The keys of `payload` that `patch` changes, with their whole new values. Raises Failed."""
    # A hook may well send back all that it was given, with one part changed.
    changes = {key: _news(payload.get(key), value) for key, value in _differing(payload, patch).items()}
    try:
        checked = _PATCHES.get(event, _Nothing).model_validate(changes, strict=True)
    except ValidationError as error:
        raise Failed(f"its patch does not fit {event}: {explain(error.errors())[:_MAX_REMARK]}") from None
    whole: Values = {}
    for key, value in checked.model_dump(exclude_unset=True).items():
        if isinstance(old := payload.get(key), dict):
            dropped = {name for name in value if value[name] is None} if key == "tool_input" else set()
            value = {name: each for name, each in (old | value).items() if name not in dropped}
        whole[key] = value
    return _differing(payload, whole)


def _differing(old: Values, new: Values) -> Values:
    return {key: value for key, value in new.items() if key not in old or old[key] != value}


def _news(old: JsonValue, new: JsonValue) -> JsonValue:
    return _differing(old, new) if isinstance(old, dict) and isinstance(new, dict) else new
