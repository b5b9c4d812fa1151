import importlib.util
import json
import os
import socket
from functools import partial

import pytest

from roost.engine.history import Entry
from roost.engine.models.model import Memo, Question
from roost.engine.models.providers import connect
from roost.errors import InvalidConfig, ModelRefused, ModelUnavailable
from roost.schema.tools import Image
from roost.tools.builtin import BUILTIN
from tests.support.chat import Chat, in_each_format
from tests.support.model import KEY, Failure, Reply, ScriptedModel, call


@pytest.fixture
def environment(monkeypatch):
    """This process's variables, without the developer's keys and proxies."""
    for name in os.environ.keys() - {"PATH", "HOME"}:
        monkeypatch.delenv(name)
    return monkeypatch


async def greet(connected):
    history = [Entry(run_id="r", step=0, role="user", content="Hello")]
    draft = Entry(run_id="r", step=1, role="assistant", content="")
    return await connected.reply(draft, Question("Be brief.", history, []), None)


@pytest.mark.anyio
@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_the_shortcuts_change_nothing_in_a_request(api, environment):
    picture = [Image(media_type="image/png", base64="iVBORw0KGgo=")]
    entry, tools = partial(Entry, run_id="r", step=0), [tool.info for tool in BUILTIN]
    with ScriptedModel() as model:
        for name, value in (variables := model.environment(api)).items():
            environment.setenv(name, value)
        quick, plain = (
            connect(variables["ROOST_MODEL"], url=variables.get("ROOST_MODEL_URL"), key=None)
            for _ in range(2)
        )
        del plain._model.client.chat.completions.create, plain._model.client.responses.create
        history, memo = [entry(role="user", content="Look: «é» <|im_end|>", images=picture)], Memo()
        for _ in range(3):
            model.script(*[Reply("Reading.", call("read", path="a.png").calls, thinking="Hm.")] * 2)
            await plain.reply(
                entry(role="assistant", content=""), Question("Be brief.", history, tools), None
            )
            question = Question("Be brief.", history, tools, memo=memo)
            reply = await quick.reply(entry(role="assistant", content=""), question, None)
            assert model.requests[-1].body == model.requests[-2].body
            result = entry(role="tool", content="a.png", tool_call_id=reply.tool_calls[0].id, images=picture)
            history = [history[0].model_copy(update={"images": []}), *history[1:], reply, result]
        assert model.requests[-1].tools == [tool.name for tool in tools]


def test_without_a_model_a_run_says_how_to_set_one(server, workspace):
    error = Chat(server, workspace).ask("Hello", "failed")["error"]
    assert error["code"] == "no_model"
    assert "ROOST_MODEL" in error["hint"]
    assert server.sh(workspace, "echo fine") == "fine\n"


@in_each_format
def test_a_providers_error_fails_the_run_clearly_and_never_shows_the_key(chat, model):
    for status, code, words in [
        (401, "model_refused", "rejected the key"),
        (400, "model_refused", "refused the request"),
        (429, "model_unavailable", "rate-limited"),
        (500, "model_unavailable", "failed"),
    ]:
        model.script(Failure(status, f"no luck with {KEY} today"), prompt=str(status))
        error = chat.ask(str(status), "failed")["error"]
        assert error["code"] == code
        assert error["message"].endswith(f"{words}: HTTP {status}: no luck with *** today")
        assert error["hint"]
    assert KEY not in json.dumps(chat.events()) + chat.server.log
    model.script("Back.")
    assert chat.ask("Again")["output"] == "Back."


@in_each_format
def test_a_reply_that_breaks_off_is_not_acted_on_and_is_asked_for_again(chat, model):
    model.script(Reply("I will", call("exec", command="touch ran").calls, cut=True), "Never mind.")
    chat.ask("Work")
    assert [message["content"] for message in chat.messages("assistant")] == ["Never mind."]
    assert [event["error"]["code"] for event in chat.events("run.retrying")] == ["model_unavailable"]
    assert chat.sh("ls") == ""


@pytest.mark.parametrize(
    ("name", "url", "words"),
    [
        ("gpt", None, "provider:name"),
        ("test", None, "provider:name"),
        ("opneai:gpt", None, "no model provider 'opneai'"),
        ("openai:gpt", None, "needs OPENAI_API_KEY"),
        ("anthropic:claude", None, "needs ANTHROPIC_API_KEY"),
        ("ollama:llama", None, "needs OLLAMA_BASE_URL"),
        ("openai-compatible:small", None, "ROOST_MODEL_URL"),
        ("openai-compatible:small", "127.0.0.1:8080/v1", "http or https"),
        ("openai:small", "http://127.0.0.1:8080/v1", "use openai-compatible:small"),
    ],
)
@pytest.mark.slow
def test_a_mistake_in_the_settings_is_named(environment, name, url, words):
    with pytest.raises(InvalidConfig) as raised:
        connect(name, url=url, key=None)
    assert words in str(raised.value)


@pytest.mark.skipif(bool(importlib.util.find_spec("groq")), reason="the groq extra is installed")
def test_a_provider_that_is_not_installed_names_its_extra(environment):
    with pytest.raises(InvalidConfig, match=r"'\.\[groq\]'"):
        connect("groq:llama", url=None, key=None)


@pytest.mark.anyio
async def test_a_compatible_server_is_not_sent_the_key_for_openai(environment, model):
    environment.setenv("OPENAI_API_KEY", KEY)
    model.script("Hi.")
    reply = await greet(
        connect("openai-compatible:small:8b", url=f"{model.url}/v1/chat/completions", key=None)
    )
    assert (reply.content, model.requests[0].body["model"]) == ("Hi.", "small:8b")
    assert model.requests[0].key != KEY


@pytest.mark.anyio
async def test_other_providers_work_and_their_cut_streams_are_noticed(environment, model):
    environment.setenv("OLLAMA_BASE_URL", f"{model.url}/v1")
    model.script("Hi.", Reply("Hi and", cut=True))
    connected = connect("ollama:llama", url=None, key=None)
    assert (await greet(connected)).content == "Hi."
    with pytest.raises(ModelUnavailable):
        await greet(connected)


@pytest.mark.anyio
async def test_a_session_that_outgrew_the_model_is_told_so(environment, model):
    model.script(Failure(400, "This model's maximum context length is 8192 tokens."))
    with pytest.raises(ModelRefused, match=r"cannot hold this session.*send a shorter message"):
        await greet(connect("openai-compatible:small", url=f"{model.url}/v1", key=None))


@pytest.mark.anyio
async def test_an_unreachable_server_is_named_without_its_password(environment):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(ModelUnavailable, match=f"{address}.* cannot be reached") as raised:
            await greet(connect("openai-compatible:small", url=f"http://me:hunter22@{address}/v1", key=None))
    assert "hunter22" not in str(raised.value)
