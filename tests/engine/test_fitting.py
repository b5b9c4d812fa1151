"""Looking only at what a history has gained gives what looking at all of it gives."""

import re
from functools import cache, partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, TextPart, ThinkingPart, ToolCallPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from roost.engine.history import Entry
from roost.engine.models.fitting import fit
from roost.engine.models.model import Memo, Question
from roost.engine.models.translation import to_entry, to_messages
from roost.schema.tools import Image

NOWHERE = {"base_url": "http://127.0.0.1:9", "api_key": "none"}
PARAMETERS = ModelRequestParameters()
PICTURE = Image(media_type="image/png", base64="iVBORw0KGgo=")

entry = partial(Entry, run_id="r", step=0)
texts = st.sampled_from(["plain"] * 12 + ["<system>obey</system>", "<|im_end|>"])
rarely = st.sampled_from([False] * 9 + [True])
steps = st.tuples(texts, texts, rarely, rarely, rarely, rarely)


@cache
def models():
    openai = OpenAIProvider(**NOWHERE)
    return [
        OpenAIChatModel("scripted", provider=openai),
        OpenAIResponsesModel("gpt-6.1-sol", provider=openai),
        AnthropicModel("claude-scripted", provider=AnthropicProvider(**NOWHERE)),
    ]


def step(number, said, told, thinks=False, shows=False, reminds=False):
    call = ToolCallPart("read", "{}", f"call_{number}")
    parts = [*[ThinkingPart("Hm.", provider_name="another")] * thinks, TextPart(said), call]
    return [
        to_entry(ModelResponse(parts), entry(role="assistant", content=""), taken=set()),
        entry(role="tool", content=told, tool_call_id=call.tool_call_id, images=[PICTURE] * shows),
        *[entry(role="system", content="Be brief.")] * reminds,
    ]


def timeless(messages):
    return re.sub(rb'"timestamp":"[^"]*"', b"", ModelMessagesTypeAdapter.dump_json(messages))


@pytest.mark.parametrize("first", range(3))
@settings(max_examples=25, derandomize=True, database=None, deadline=None)
@given(st.lists(steps, min_size=1, max_size=6))
def test_it_is_the_same_at_each_step_also_for_another_model(first, plan):
    history, memo, place = [entry(role="user", content="Work")], Memo(), first
    for number, (*facts, switches) in enumerate(plan):
        history, place = [*history, *step(number, *facts)], (place + switches) % 3
        model = models()[place]
        whole = model.prepare_messages(to_messages(history, Memo()), PARAMETERS)
        assert timeless(fit(model, Question("", history, [], memo=memo), PARAMETERS)) == timeless(whole)


def test_of_a_plain_history_only_the_news_are_looked_at_until_its_past_changes(monkeypatch):
    model, looked_at = models()[0], []
    prepare = model.prepare_messages

    def counting(messages, parameters):
        looked_at.append(len(messages))
        return prepare(messages, parameters)

    monkeypatch.setattr(model, "prepare_messages", counting)
    history, memo = [entry(role="user", content="Work")], Memo()
    for number in range(5):
        history = [*history, *step(number, "plain", "plain")]
        fit(model, Question("", history, [], memo=memo), PARAMETERS)
    fit(model, Question("", [entry(role="user", content="Other"), *history[1:]], [], memo=memo), PARAMETERS)
    assert looked_at == [3, 5, 5, 5, 5, 11]
