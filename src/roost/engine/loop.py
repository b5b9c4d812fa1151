"""The agent loop: ask the model, run the tools that it calls, and ask again until it answers.

The loop has no state of its own. Each step reads from the transcript what is due and records what came of
it, so the same code begins a run and takes it up again after a crash.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from pydantic import JsonValue
from pydantic_core import from_json

from roost.engine.history import OpenCall
from roost.engine.models.model import Model
from roost.engine.transcript import Transcript
from roost.errors import LimitReached
from roost.tools.dispatcher import Dispatcher, Origin

MAX_REPLIES = 200

_GO_ON = "the work so far is kept; send another message to go on"
_INTERRUPTED = (
    "The server restarted during this call, and has not repeated it. It may have run in part, in full or "
    "not at all, and any process that it started has ended. Check its effects before you go on."
)
_CUT = (
    "Not run: your reply reached the output token limit before this call's arguments were complete. "
    "Do it in smaller pieces; for a long file, write the start and append the rest."
)

Step = Callable[[Callable[[], Awaitable[None]]], Awaitable[None]]
"""Runs an action as one durable step. While it replays the steps from before a crash, it skips the action."""


@dataclass(frozen=True)
class Loop:
    model: Model
    prompt: str
    dispatcher: Dispatcher
    transcript: Transcript

    async def run(self, step: Step) -> str:
        """The model's last words."""
        while (answer := self.transcript.answer) is None:
            if pending := self.transcript.next_call:
                await step(partial(self._call, pending))
            elif self.transcript.replies < MAX_REPLIES:
                await step(self._ask)
            else:
                raise LimitReached(
                    f"the model was still calling tools after {MAX_REPLIES} steps", hint=_GO_ON
                )
        if answer.out_of_tokens:
            raise LimitReached("the model's answer was cut off at its output token limit", hint=_GO_ON)
        return answer.content

    async def _ask(self) -> None:
        draft = self.transcript.new_reply()
        reply = await self.model.reply(
            draft,
            prompt=self.prompt,
            history=self.transcript.entries,
            tools=[tool.info for tool in self.dispatcher.tools.values()],
            on_text=partial(self.transcript.stream, draft),
        )
        await self.transcript.record(reply)

    async def _call(self, pending: OpenCall) -> None:
        call, ticket = pending.call, self.transcript.ticket
        tool = self.dispatcher.tools.get(call.name)
        if pending.started and not (tool and tool.read_only):
            return await self.transcript.decline(pending, _INTERRUPTED)
        if pending.cut:
            # Even if the arguments parse: some servers close the JSON themselves, around half a file.
            return await self.transcript.decline(pending, _CUT)
        try:
            arguments = _parse(call.arguments)
        except ValueError as error:
            return await self.transcript.decline(pending, f"Not run: the arguments are not valid: {error}.")

        await self.transcript.record(pending.draft)  # a crash past this line must not run the call twice
        origin = Origin(via="run", session_id=ticket.session_id, run_id=ticket.run_id, call_id=call.id)
        result = await self.dispatcher.call(ticket.workspace_id, call.name, arguments, origin)
        return await self.transcript.record(pending.answered(result))


def _parse(arguments: str) -> dict[str, JsonValue]:
    parsed = from_json(arguments, allow_inf_nan=False)
    if not isinstance(parsed, dict):
        raise ValueError("they must be a JSON object")
    return parsed
