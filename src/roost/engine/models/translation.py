"""Between Roost's history and pydantic-ai's messages.

A reply is sent back with every later request, so one that a provider refuses would spoil its session for
good. Replies are therefore mended once, before they are stored.
"""

import base64
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar, assert_never

from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ModelResponsePart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from roost.engine.history import Entry
from roost.engine.models.model import Memo
from roost.schema.base import new_id
from roost.schema.sessions import ToolCall, Usage

T = TypeVar("T")

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
"""What every provider accepts as a tool's name and as a call's id."""
_MAX_COUNT = 10**9
_SUMMARY = "The conversation so far has been replaced by these notes. Go on from where they end."


def to_messages(history: Sequence[Entry], memo: Memo) -> list[ModelMessage]:
    earlier, memo.translations = memo.translations, {}

    def once(translate: Callable[..., T], entry: Entry, *more: str) -> T:
        known = earlier.get(entry.id)
        translation: T = known[1] if known and known[0] is entry else translate(entry, *more)
        memo.translations[entry.id] = entry, translation
        return translation

    messages: list[ModelMessage] = []
    tools: dict[str | None, str] = {}
    notes: list[str] = []
    for entry in history:
        while notes and entry.role != "tool":
            _say(messages, _aside(notes.pop(0)))
        match entry.role:
            case "user":
                _say(messages, once(_message, entry))
            case "system":
                _say(messages, _aside(entry.content))
            case "summary":
                _say(messages, UserPromptPart(f"{_SUMMARY}\n\n{entry.content}"))
            case "assistant":
                tools, notes = {call.id: call.name for call in entry.tool_calls}, list(entry.notes)
                if entry.content.strip() or entry.tool_calls:
                    messages += once(_reply, entry)
            case "tool":
                _say(messages, once(_result, entry, tools[entry.tool_call_id]))
            case _:
                assert_never(entry.role)
    for note in notes:
        _say(messages, _aside(note))
    return messages


def to_entry(response: ModelResponse, draft: Entry, *, taken: set[str]) -> Entry:
    """`draft` filled with `response`. `taken` holds the ids of the session's earlier calls."""
    response = replace(response, parts=list(_mended(response.parts, taken)))
    calls = [
        ToolCall(id=call.tool_call_id, name=call.tool_name, arguments=_arguments(call))
        for call in response.tool_calls
    ]
    filling = {
        "content": "".join(part.content for part in response.parts if isinstance(part, TextPart)),
        "tool_calls": calls,
        "usage": Usage(
            **{name: min(max(getattr(response.usage, name), 0), _MAX_COUNT) for name in Usage.model_fields}
        ),
        "native": ModelMessagesTypeAdapter.dump_json([response]).decode(),
        "out_of_tokens": response.finish_reason == "length",
    }
    return draft.model_copy(update=filling)


def well_formed(text: str) -> str:
    """`text` with surrogate pairs joined, as when a stream splits an emoji, and lone halves replaced."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _say(messages: list[ModelMessage], part: ModelRequestPart) -> None:
    """Providers want the results of one reply's calls in one message."""
    if messages and isinstance(last := messages[-1], ModelRequest):
        last.parts = [*last.parts, part]
    else:
        messages.append(ModelRequest([part]))


def _message(entry: Entry) -> UserPromptPart:
    fate = "did not arrive" if entry.undelivered else "is attached"
    text = "\n".join(
        [entry.content, *(f"[{each.path} {fate}: {each.size:,} bytes]" for each in entry.attachments)]
    )
    return UserPromptPart([text, *_images(entry)] if entry.images else text)


def _aside(text: str) -> UserPromptPart:
    """Not every provider takes a system message in the midst of a conversation."""
    return UserPromptPart(f"<system_reminder>\n{text}\n</system_reminder>")


def _reply(entry: Entry) -> list[ModelMessage]:
    if entry.native:
        return ModelMessagesTypeAdapter.validate_json(entry.native)
    calls = [ToolCallPart(call.name, call.arguments, call.id) for call in entry.tool_calls]
    return [ModelResponse([TextPart(entry.content), *calls] if entry.content.strip() else calls)]


def _images(entry: Entry) -> list[BinaryContent]:
    return [
        BinaryContent(base64.b64decode(image.base64), media_type=image.media_type) for image in entry.images
    ]


def _result(entry: Entry, tool: str) -> ToolReturnPart:
    # Never marked as failed: the text says so, and for OpenAI the mark would fold it into escaped JSON.
    content = [entry.content, *_images(entry)] if entry.images else entry.content
    return ToolReturnPart(tool, content, entry.tool_call_id or "")


def _mended(parts: Iterable[ModelResponsePart], taken: set[str]) -> Iterator[ModelResponsePart]:
    for part in parts:
        match part:
            case TextPart(content) if not content.strip():
                continue
            case TextPart(content) | ThinkingPart(content):
                yield replace(part, content=well_formed(content))
            case ToolCallPart():
                call = _mended_call(part, taken)
                taken = taken | {call.tool_call_id}
                yield call
            case _:
                yield part


def _mended_call(call: ToolCallPart, taken: set[str]) -> ToolCallPart:
    """Small models invent names, and some servers number the calls of every reply from zero."""
    usable = call.tool_call_id not in taken and _NAME.fullmatch(call.tool_call_id)
    return replace(
        call,
        tool_name="_".join(_NAME.findall(call.tool_name))[:64] or "unnamed",
        tool_call_id=call.tool_call_id if usable else new_id("call_"),
        args=_arguments(call),
    )


def _arguments(call: ToolCallPart) -> str:
    written = call.args if isinstance(call.args, str) else json.dumps(call.args or {}, ensure_ascii=False)
    return well_formed(written) if written.strip() else "{}"
