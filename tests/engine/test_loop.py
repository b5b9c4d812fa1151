import base64
import json

import pytest

from tests.support.chat import in_each_format
from tests.support.model import KEY, Failure, Reply, call, together
from tests.support.model_formats import INPUT_TOKENS, OUTPUT_TOKENS, SIGNATURE, Call

MAX_REPLIES = 200
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


@in_each_format
def test_an_agent_reads_edits_and_tests_a_project(chat, model):
    chat.server.put(chat.workspace, "calc.py", b"def add(a, b):\n    return a - b\n")
    chat.server.put(
        chat.workspace, "check.py", b"from calc import add\nassert add(2, 3) == 5\nprint('sound')\n"
    )
    check = call("exec", command="python -B check.py")
    model.script(
        together(call("read", path="calc.py"), check, text="Let me look."),
        call("edit", path="calc.py", old_string="a - b", new_string="a + b"),
        check,
        "It subtracted; now it adds.",
    )

    run = chat.ask("Fix add")

    assert chat.server.get(chat.workspace, "calc.py") == b"def add(a, b):\n    return a + b\n"
    assert run["output"] == "It subtracted; now it adds."
    assert run["usage"] == {
        "input_tokens": 4 * INPUT_TOKENS,
        "output_tokens": 4 * OUTPUT_TOKENS,
        "cache_read_tokens": 0,
        "cache_write_tokens": 0,
    }
    last = model.requests[-1]
    source, failure, _, success = last.said("tool")
    assert "return a - b" in source
    assert "AssertionError" in failure
    assert "sound" in success
    assert last.key == KEY
    assert {"exec", "read", "write", "edit", "glob", "grep"} <= set(last.tools)
    steps = chat.server.api.get(f"/runs/{run['id']}/steps").json()["items"]
    assert [step["content"] for step in steps if step["role"] == "tool"] == last.said("tool")
    assert [step["ok"] for step in steps if step["role"] == "tool"] == [True, False, True, True]


@in_each_format
def test_a_later_message_sees_the_conversation(chat, model):
    model.script(call("exec", command="echo plum"), "A plum.", "Still a plum.")
    chat.ask("Which fruit?")
    chat.ask("Sure?")
    turns = model.requests[-1].turns
    assert [turn.role for turn in turns] == ["user", "assistant", "tool", "assistant", "user"]
    assert (turns[0].text, turns[3].text) == ("Which fruit?", "A plum.")


@pytest.mark.parametrize("api", ["responses", "anthropic"])
def test_signed_reasoning_goes_back_to_the_provider_and_not_to_the_user(chat, model):
    model.script(Reply(calls=call("glob", pattern="*").calls, thinking="Private thoughts."), "Done.", "Yes.")
    chat.ask("Look")
    chat.ask("Sure?")
    assert SIGNATURE in json.dumps(model.requests[-1].body)
    assert SIGNATURE not in json.dumps([chat.messages(), chat.events()])


@in_each_format
@pytest.mark.parametrize(
    "arguments", ['{"path": "big.txt", "content": "ha', '{"path": "big.txt", "content": "ha"}']
)
def test_a_write_that_the_token_limit_cut_is_not_executed(chat, model, arguments):
    whole = call("write", path="small.txt", content="whole").calls
    model.script(Reply(calls=(*whole, Call("write", arguments)), out_of_tokens=True), "I see.")
    chat.ask("Write")
    assert chat.sh("ls") == "small.txt\n"
    assert "output token limit" in model.requests[-1].said("tool")[1]
    assert [event["type"] for event in chat.events("tool.")] == ["tool.started", "tool.finished"] * 2


def test_an_answer_that_the_token_limit_cut_is_kept_but_is_no_success(chat, model):
    model.script(Reply("The first half", out_of_tokens=True), "and the second.")
    assert chat.ask("Explain", "failed")["error"]["code"] == "limit_reached"
    chat.ask("Go on")
    assert model.requests[-1].said("assistant") == ["The first half"]


@in_each_format
def test_malformed_calls_are_explained_to_the_model_and_spoil_nothing(chat, model):
    calls = [
        Call("read", "{path: a.py}"),
        Call("read", '["a.py"]'),
        Call("read", '{"path": "\\ud83d"}'),
        Call("read", ""),
        Call("functions.look up", "{}", id="call:0"),
    ]
    again = Reply(calls=(Call("glob", '{"pattern": "*"}', id="same"),))
    model.script(Reply("\n\n", tuple(calls)), again, again, "Sorry.")
    chat.ask("Try")
    assert [message["ok"] for message in chat.messages("tool")] == [False] * 5 + [True] * 2
    told = model.requests[-1].said("tool")
    assert all("not valid" in text for text in told[:3])
    assert "path" in told[3]
    assert "functions_look_up" in told[4]


@in_each_format
def test_an_empty_reply_spoils_nothing(chat, model):
    model.script(Reply(), "Here.")
    assert chat.ask("Hello")["output"] == ""
    assert chat.ask("Anyone?")["output"] == "Here."


@in_each_format
def test_any_bytes_in_a_tools_output_are_stored_streamed_and_sent(chat, model):
    noise = bytes(range(256)) + b"\xed\xa0\x80 \xe2\x80\xa8\r\n\r\ndata: x\n\n" + "汉字".encode()
    chat.server.put(chat.workspace, "noise", b"begin" + noise + b"end")
    model.script(call("exec", command="cat noise"), "Noise.")
    chat.ask("Show it")
    [stored] = chat.messages("tool")
    assert all(part in stored["content"] for part in ("begin", "汉字end"))
    assert model.requests[-1].said("tool") == [stored["content"]]
    with chat.stream() as events:
        assert "begin" in next(event for event in events if event["type"] == "tool.finished")["text"]


def test_any_characters_in_a_reply_are_kept(chat, model):
    model.script("NUL\0 half\ud83d whole😀", "Yes.")
    assert chat.ask("Say\0it")["output"] == "NUL\0 half\ufffd whole😀"
    chat.ask("Sure?")


@in_each_format
def test_an_image_reaches_the_model_and_one_that_it_refuses_spoils_nothing(chat, model):
    chat.server.put(chat.workspace, "dot.png", base64.b64decode(PIXEL))
    model.script(call("read", path="dot.png"), Failure(400, "image input is not supported"))
    chat.ask("Look", "failed")
    assert PIXEL in json.dumps(model.requests[-1].body)
    model.script("Fine.", prompt="Never mind")
    chat.ask("Never mind")
    assert PIXEL not in json.dumps(model.requests[-1].body)


@pytest.mark.slow
def test_an_endless_loop_is_stopped_and_can_go_on(chat, model):
    model.script(*[call("glob", pattern="*")] * MAX_REPLIES, "Enough.")
    assert chat.ask("Loop", "failed")["error"]["code"] == "limit_reached"
    assert len(model.requests) == MAX_REPLIES
    assert chat.ask("Stop now")["output"] == "Enough."
