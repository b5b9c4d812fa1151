"""The three wire formats of the scripted model: how each asks, and how each streams an answer."""

import json
import re
from dataclasses import dataclass, field

INPUT_TOKENS, OUTPUT_TOKENS = 100, 10
SIGNATURE = "signed-by-the-scripted-model"


class Invalid(Exception):
    """A real provider would answer 400."""


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str
    id: str = ""


@dataclass
class Turn:
    role: str
    """`user`, `assistant` or `tool`."""
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    call_id: str | None = None


@dataclass(frozen=True)
class Request:
    """What was asked, alike for every format."""

    system: str
    turns: list[Turn]
    tools: list[str]
    key: str
    body: dict

    @property
    def prompt(self):
        return self.said("user")[-1]

    def said(self, role):
        return [turn.text for turn in self.turns if turn.role == role]


def check_history(request):
    turns = request.turns
    _require(turns and turns[0].role == "user", "the first message must be the user's")
    _require(turns[-1].role != "assistant", "the last message must not be the assistant's")
    ids = [each.id for turn in turns for each in turn.calls]
    _require(len(ids) == len(set(ids)), "tool call ids must be unique")
    unanswered = set()
    for turn in turns:
        if turn.role == "tool":
            _require(turn.call_id in unanswered, f"{turn.call_id} answers no open call")
            unanswered.remove(turn.call_id)
        else:
            _require(not unanswered, f"{unanswered} had no result before the next message")
            _require(turn.text or turn.calls, f"a message of the {turn.role} is empty")
            unanswered = {each.id for each in turn.calls}
    _require(not unanswered, f"{unanswered} had no result")
    for each in (each for turn in turns for each in turn.calls):
        _require(re.fullmatch(r"[\w-]{1,64}", each.name, re.ASCII), f"{each.name!r} is not a tool's name")
        _require(_is_object(each.arguments), f"the arguments of {each.id} are not a JSON object")


class Chat:
    """OpenAI's Chat Completions."""

    trailer = b"data: [DONE]\n\n"

    def parse(self, body, key):
        system, turns = [], []
        for message in body["messages"]:
            text = _text(message.get("content"))
            if message["role"] in ("system", "developer"):
                system.append(text)
            else:
                calls = [Call(id=each["id"], **each["function"]) for each in message.get("tool_calls", [])]
                turns.append(Turn(message["role"], text, calls, message.get("tool_call_id")))
        tools = [tool["function"]["name"] for tool in body.get("tools", [])]
        return Request("\n".join(system), turns, tools, key, body)

    def content(self, reply, words):
        yield self._chunk({"role": "assistant"})
        if reply.thinking:
            yield self._chunk({"reasoning_content": reply.thinking})
        for word in words:
            yield self._chunk({"content": word})
        for index, each in enumerate(reply.calls):
            opening = {"index": index, "id": each.id, "type": "function", "function": {"name": each.name}}
            yield self._chunk({"tool_calls": [opening]})
            for half in _halves(each.arguments):
                yield self._chunk({"tool_calls": [{"index": index, "function": {"arguments": half}}]})

    def end(self, reply):
        yield self._chunk({}, "length" if reply.out_of_tokens else "tool_calls" if reply.calls else "stop")
        usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
        yield self._chunk({}) | {"choices": [], "usage": usage | {"total_tokens": sum(usage.values())}}

    def _chunk(self, delta, finish_reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]}


class Responses:
    """OpenAI's Responses."""

    trailer = b""

    def parse(self, body, key):
        system, turns = [body.get("instructions") or ""], []
        for item in body["input"]:
            match item:
                case {"type": "function_call"}:
                    if turns[-1].role != "assistant":
                        turns.append(Turn("assistant"))
                    turns[-1].calls.append(Call(item["name"], item["arguments"], item["call_id"]))
                case {"type": "function_call_output"}:
                    turns.append(Turn("tool", _text(item["output"]), call_id=item["call_id"]))
                case {"type": "reasoning"}:
                    _require(item.get("encrypted_content") == SIGNATURE, "the reasoning is not mine")
                case {"role": "system" | "developer"}:
                    system.append(_text(item["content"]))
                case _:
                    turns.append(Turn(item["role"], _text(item["content"])))
        return Request("\n".join(system), turns, [tool["name"] for tool in body.get("tools", [])], key, body)

    def content(self, reply, words):
        yield {"type": "response.created", "response": self._response("in_progress")}
        if reply.thinking:
            item = {"type": "reasoning", "id": "rs_1", "summary": []}
            yield {"type": "response.output_item.added", "output_index": 0, "item": item}
            signed = item | {"encrypted_content": SIGNATURE}
            yield {"type": "response.output_item.done", "output_index": 0, "item": signed}
        if reply.text:
            item = {"type": "message", "id": "msg_1", "role": "assistant", "content": []}
            yield {"type": "response.output_item.added", "output_index": 1, "item": item}
        for word in words:
            place = {"item_id": "msg_1", "output_index": 1, "content_index": 0}
            yield {"type": "response.output_text.delta", "delta": word, "logprobs": [], **place}
        for index, each in enumerate(reply.calls, 2):
            item = {"type": "function_call", "id": f"fc_{each.id}", "call_id": each.id, "name": each.name}
            yield {
                "type": "response.output_item.added",
                "output_index": index,
                "item": item | {"arguments": ""},
            }
            for half in _halves(each.arguments):
                place = {"item_id": item["id"], "output_index": index}
                yield {"type": "response.function_call_arguments.delta", "delta": half, **place}

    def end(self, reply):
        status = "incomplete" if reply.out_of_tokens else "completed"
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        response = self._response(status) | {
            "usage": usage | {"total_tokens": sum(usage.values())},
            "incomplete_details": {"reason": "max_output_tokens"} if reply.out_of_tokens else None,
        }
        yield {"type": f"response.{status}", "response": response}

    def _response(self, status):
        return {
            "id": "r",
            "object": "response",
            "created_at": 1,
            "model": "m",
            "status": status,
            "output": [],
        }


class Anthropic:
    """Anthropic's Messages."""

    trailer = b""

    def parse(self, body, key):
        turns = []
        for message in body["messages"]:
            _require(message["content"], "a message has no content")
            if message["role"] == "assistant":
                turns.append(Turn("assistant"))
            for block in message["content"]:
                match block:
                    case {"type": "text", "text": text}:
                        _require(text.strip(), "text blocks must contain more than whitespace")
                        if message["role"] == "user":
                            turns.append(Turn("user"))
                        turns[-1].text += text
                    case {"type": "tool_use"}:
                        _require(re.fullmatch(r"[\w-]+", block["id"], re.ASCII), "bad tool_use id")
                        turns[-1].calls.append(Call(block["name"], json.dumps(block["input"]), block["id"]))
                    case {"type": "tool_result"}:
                        turns.append(Turn("tool", _text(block["content"]), call_id=block["tool_use_id"]))
                    case {"type": "thinking"}:
                        _require(block["signature"] == SIGNATURE, "the thinking block's signature is wrong")
        return Request(
            _text(body.get("system")), turns, [t["name"] for t in body.get("tools", [])], key, body
        )

    def content(self, reply, words):
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 0}
        message = {
            "id": "m",
            "type": "message",
            "role": "assistant",
            "model": "m",
            "content": [],
            "usage": usage,
        }
        yield {"type": "message_start", "message": message}
        for index, (block, deltas) in enumerate(self._blocks(reply, words)):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}

    def end(self, reply):
        reason = "max_tokens" if reply.out_of_tokens else "tool_use" if reply.calls else "end_turn"
        yield {
            "type": "message_delta",
            "delta": {"stop_reason": reason},
            "usage": {"output_tokens": OUTPUT_TOKENS},
        }
        yield {"type": "message_stop"}

    def _blocks(self, reply, words):
        if reply.thinking:
            deltas = [
                {"type": "thinking_delta", "thinking": reply.thinking},
                {"type": "signature_delta", "signature": SIGNATURE},
            ]
            yield {"type": "thinking", "thinking": "", "signature": ""}, deltas
        if reply.text:
            yield {"type": "text", "text": ""}, ({"type": "text_delta", "text": word} for word in words)
        for each in reply.calls:
            deltas = [{"type": "input_json_delta", "partial_json": half} for half in _halves(each.arguments)]
            yield {"type": "tool_use", "id": each.id, "name": each.name, "input": {}}, deltas


FORMATS = {"/v1/chat/completions": Chat(), "/v1/responses": Responses(), "/v1/messages": Anthropic()}


def _require(condition, complaint):
    if not condition:
        raise Invalid(complaint)


def _is_object(text):
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


def _text(content):
    return "".join(part.get("text", "") for part in content) if isinstance(content, list) else content or ""


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]
