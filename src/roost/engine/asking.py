"""Asking the model for its next reply: past the hooks, and again if it fails for the moment."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count

import anyio
from pydantic import JsonValue

from roost.engine.consulting import Consultant
from roost.engine.history import Entry
from roost.engine.models.model import Memo, Model, Question
from roost.engine.roles import Role
from roost.engine.transcript import Transcript
from roost.errors import Blocked, ModelUnavailable
from roost.schema.base import ErrorDetail
from roost.schema.events import MessageCompleted, MessageDelta, RunRetrying
from roost.schema.sessions import Usage

_FIRST_DELAY_S, _LONGEST_DELAY_S = 0.5, 30
_LONGEST_WISH_S = 300


@dataclass(frozen=True)
class Asker:
    transcript: Transcript
    consult: Consultant
    retries: int
    memo: Memo = field(default_factory=Memo)

    async def ask(self, role: Role) -> None:
        """Record the model's next reply."""
        temperature = role.agent.temperature if role.agent else None
        question = Question(role.prompt, self.transcript.shown, role.kit.infos, temperature, self.memo)
        if self.consult.listens("before_model"):
            question = await self._vetted(role.model, question)
        watched = self.consult.listens("after_model")  # then nobody may see the reply before the hooks have
        new_draft = partial(self.transcript.draft, "assistant", agent=role.name)
        reply = await self.insist(role.model, question, new_draft, stream=not watched)
        if watched:
            reply = await self._reviewed(role.model, reply)
            self._stream(reply, reply.content)
        completed = MessageCompleted(
            **self.transcript.ticket.ids, message_id=reply.id, usage=reply.usage or Usage()
        )
        if reply.tool_calls:
            self.transcript.record_soon(reply, completed)
        else:
            await self.transcript.record(reply, completed)

    async def insist(
        self, model: Model, question: Question, new_draft: Callable[[], Entry], *, stream: bool
    ) -> Entry:
        for attempt in count(1):
            draft = new_draft()
            try:
                return await model.reply(draft, question, partial(self._stream, draft) if stream else None)
            except ModelUnavailable as error:
                if attempt > self.retries or (error.retry_after_s or 0) > _LONGEST_WISH_S:
                    raise
                delay_s = _delay(attempt, error.retry_after_s)
                ids = self.transcript.ticket.ids
                self.transcript.emit(
                    RunRetrying(**ids, attempt=attempt, delay_s=delay_s, error=ErrorDetail.of(error))
                )
            await anyio.sleep(delay_s)
        raise AssertionError

    def _stream(self, reply: Entry, text: str) -> None:
        if text:
            self.transcript.emit(MessageDelta(**self.transcript.ticket.ids, message_id=reply.id, text=text))

    async def _vetted(self, model: Model, question: Question) -> Question:
        said: list[JsonValue] = [
            each.model_dump(mode="json", include={"role", "content", "tool_calls", "tool_call_id"})
            for each in question.history
        ]
        request: JsonValue = {
            "system": question.prompt,
            "temperature": question.temperature,
            "messages": said,
        }
        verdict = await self.consult("before_model", model.name, {"model_request": request})
        if verdict.blocked:
            raise Blocked(f"the request to the model is {verdict.blocked}")
        if isinstance(new := verdict.patch.get("model_request"), dict):
            temperature = new["temperature"]
            assert temperature is None or isinstance(temperature, int | float)
            question = replace(question, prompt=str(new["system"]), temperature=temperature)
        notes = [self.transcript.draft("system", text) for text in verdict.context]
        return replace(question, history=[*question.history, *notes])

    async def _reviewed(self, model: Model, reply: Entry) -> Entry:
        calls: list[JsonValue] = [each.model_dump() for each in reply.tool_calls]
        response: JsonValue = {"text": reply.content, "tool_calls": calls}
        verdict = await self.consult("after_model", model.name, {"model_response": response})
        if verdict.blocked:
            await self.transcript.spend(reply.usage or Usage())
            raise Blocked(f"the model's reply is {verdict.blocked}")
        reply = reply.model_copy(update={"notes": verdict.context})
        if isinstance(new := verdict.patch.get("model_response"), dict):
            return reply.model_copy(update={"content": str(new["text"]), "native": None})
        return reply


def _delay(attempt: int, wish_s: float | None) -> float:
    """Spread out, so that runs which were refused together do not come back together."""
    usual_s = min(_FIRST_DELAY_S * 2 ** (attempt - 1), _LONGEST_DELAY_S)
    return round((usual_s if wish_s is None else wish_s) * random.uniform(1, 1.25), 3)
