"""Fitting a history to a provider, which may not have written it.

pydantic-ai goes over every message some twenty times for that, which late in a run takes half as long as all
the rest of a step. Most histories need no change. So while one has needed none, only its news are looked at.
"""

import operator
from collections.abc import Sequence
from typing import NamedTuple

from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters

from roost.engine.history import Entry
from roost.engine.models.model import Question
from roost.engine.models.translation import to_messages


class _Fitted(NamedTuple):
    """A history that suited this model as it was."""

    model: Model
    history: Sequence[Entry]
    last_reply: int
    """Its place among the messages. Those before it stay as they are when the history grows."""


def fit(model: Model, question: Question, parameters: ModelRequestParameters) -> list[ModelMessage]:
    memo, history = question.memo, list(question.history)
    messages, earlier, memo.fitted = to_messages(history, memo), memo.fitted, None
    news = None
    if isinstance(earlier, _Fitted) and _has_only_grown(earlier, model, history):
        news = [messages[0], *messages[earlier.last_reply :]]  # with the first, so that it is a conversation
    suits = news is not None and model.prepare_messages(news, parameters) == news
    if not suits and (prepared := model.prepare_messages(messages, parameters)) != messages:
        return prepared
    replies = (
        place for place in reversed(range(len(messages))) if isinstance(messages[place], ModelResponse)
    )
    memo.fitted = _Fitted(model, history, next(replies, 1))
    return messages


def _has_only_grown(earlier: _Fitted, model: Model, history: Sequence[Entry]) -> bool:
    if earlier.model is not model or len(history) < len(earlier.history):
        return False
    return all(map(operator.is_, earlier.history, history))
