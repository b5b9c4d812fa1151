import base64
import json

import pytest

from tests.engine.test_loop import PIXEL
from tests.support.chat import in_each_format
from tests.support.model import Failure, Reply, call, once
from tests.support.server import error_of
from tests.support.waiting import wait_for

HOLD = call("exec", command="touch begun; until [ -e go ]; do sleep 0.01; done")


def test_a_steering_message_joins_at_the_next_step(chat, model):
    model.script(HOLD, "Changed course.")
    run = chat.send("Work")
    chat.wait_for_file("begun")
    assert [chat.send(text, when_busy="steer") for text in ("Left", "More left")] == [run, run]
    chat.sh("touch go")
    chat.wait(run)
    assert [turn.role for turn in model.requests[-1].turns] == ["user", "assistant", "tool", "user", "user"]
    assert model.requests[-1].said("user") == ["Work", "Left", "More left"]


def test_one_that_comes_during_the_last_reply_is_still_answered(chat, model):
    model.script(Reply("All done", gate=(gate := model.gate())), "That too.", "A new run.")
    run = chat.send("Work")
    wait_for(lambda: chat.events("message.delta"))
    chat.send("One more thing", when_busy="steer")
    gate.set()
    assert chat.wait(run)["output"] == "That too."
    assert chat.ask("And now", when_busy="steer")["output"] == "A new run."


def test_an_interruption_cancels_what_is_unfinished_and_loses_no_steering(chat, model):
    model.script(HOLD, "Stopped.")
    first, second = chat.send("Work"), chat.send("Then this")
    chat.wait_for_file("begun")
    chat.send("Left", when_busy="steer")
    chat.ask("Stop", when_busy="interrupt")
    assert [chat.run(run)["status"] for run in (first, second)] == ["cancelled"] * 2
    assert model.requests[-1].said("user") == ["Work", "Left", "Stop"]


@in_each_format
def test_attachments_become_files_and_images_are_also_shown(chat, model):
    table = base64.b64encode(b"a,b\n").decode()
    broken = base64.b64encode(b"\x89PNG\r\n\x1a\n").decode()
    given = {"dot.png": PIXEL, "my $data.csv": table, "broken.png": broken}
    model.script(call("exec", command="cat ~/attachments/*/*.csv"), "Seen.")
    run = chat.ask("Look", attachments=[{"name": name, "base64": text} for name, text in given.items()])
    sent = json.dumps(model.requests[0].body)
    assert (PIXEL in sent, table in sent, f'{broken}"' in sent) == (True, False, False)
    attached = chat.messages("user")[0]["attachments"][1]
    assert attached["size"] == 4
    assert attached["path"] in model.requests[0].prompt
    assert chat.told()[0].startswith("a,b")
    assert "broken.png" in run["warnings"][0]
    assert chat.sh("ls") == ""


@pytest.mark.parametrize("attachment", [{"name": "../a", "base64": ""}, {"name": "a", "base64": "data:,a"}])
def test_a_bad_attachment_is_refused(chat, attachment):
    response = chat.server.api.post(
        f"{chat.path}/messages", json={"content": "a", "attachments": [attachment]}
    )
    error_of(response, 400, "invalid_request")


def test_a_sessions_fork_is_private_and_lives_as_long_as_it(chat, model):
    chat.sh("echo before > a")
    private = chat.another(scope="session")
    chat.sh("echo after > a")
    model.script(call("exec", command="echo mine >> a"), "Done.", call("exec", command="cat a"), "Seen.")
    assert private.ask("Write")["sandbox_id"] == private.sandbox != chat.workspace
    private.ask("Read")
    assert private.told()[1].startswith("before\nmine\n")
    assert "deleted with the conversation" in model.requests[0].system
    assert chat.sh("cat a") == "after\n"
    assert {event["sandbox_id"] for event in private.events("tool.")} == {private.sandbox}
    chat.server.api.delete(private.path)
    assert chat.server.api.get(f"/sandboxes/{private.sandbox}").status_code == 404


def test_each_run_can_have_a_fresh_fork_of_which_artifacts_are_kept(chat, model):
    chat.change(artifacts=["out"])
    fresh = chat.another(scope="run")
    model.script(*[call("exec", command="echo once >> out; cat out"), "Done."] * 2)
    runs = [fresh.ask("Write"), fresh.ask("Again")]
    assert [text.count("once") for text in fresh.told()] == [1, 1]
    assert chat.sh("ls") == ""
    for run in runs:
        wait_for(lambda run=run: chat.server.api.get(f"/sandboxes/{run['sandbox_id']}").status_code == 404)
        assert [each["path"] for each in chat.server.call("GET", f"/runs/{run['id']}/diff")["items"]] == [
            "out"
        ]
    kept = chat.server.call("GET", f"/workspaces/{chat.workspace}/artifacts")["items"]
    assert [each["run_id"] for each in kept] == [run["id"] for run in runs]


def test_a_retry_in_a_fresh_fork_has_the_attachments_again(chat, model):
    fresh = chat.another(scope="run")
    model.script(
        once(Failure(401)), once(Failure(401)), call("exec", command="cat ~/attachments/*/a"), "Seen."
    )
    run = fresh.ask(
        "Look", "failed", attachments=[{"name": "a", "base64": base64.b64encode(b"plum").decode()}]
    )
    for status in ("failed", "completed"):
        run = fresh.wait(chat.server.call("POST", f"/runs/{run['id']}/retry")["run_id"], status)
    assert fresh.told()[0].startswith("plum")


def test_an_image_that_one_run_left_and_the_next_had_refused_spoils_nothing(chat, model):
    chat.server.put(chat.workspace, "dot.png", base64.b64decode(PIXEL))
    model.script(call("read", path="dot.png"), once(Failure(400, "no images")), "Fine.")
    chat.ask("Look", "failed", limits={"max_steps": 1})
    chat.ask("Go on", "failed")
    chat.ask("Without it, then")
    assert [PIXEL in json.dumps(request.body) for request in model.requests] == [False, True, False]


def compact(chat, **body):
    return chat.wait(chat.server.call("POST", f"{chat.path}/compact", json=body)["run_id"])


@in_each_format
def test_compaction_replaces_what_the_model_sees_and_keeps_the_record(chat, model):
    assert compact(chat)["output"] == ""
    model.script(call("todo", todos=[{"content": "Mend"}]), "A plum.", "They spoke of fruit.", "Yes.")
    chat.ask("Which fruit?")
    assert compact(chat, focus="Keep the fruit")["output"].startswith("They spoke of fruit.")
    assert "A plum." in model.requests[-1].prompt
    assert "Keep the fruit" in model.requests[-1].system
    chat.ask("Sure?")
    seen = " ".join(turn.text for turn in model.requests[-1].turns)
    assert [words in seen for words in ("They spoke of fruit.", "[ ] Mend", "plum")] == [True, True, False]
    assert "A plum." in [each["content"] for each in chat.messages()]


def test_a_session_that_nears_the_window_is_compacted_in_mid_run(chat, model):
    chat.declare(
        "models/a.yaml", "small: {provider: openai-compatible, name: scripted, context_window: 5000}"
    )
    chat = chat.another(model="small")
    model.script(call("glob", pattern="*"), call("exec", command="seq 4000"), "It counted.", "Done.")
    assert chat.ask("Count")["output"] == "Done."
    assert len(model.requests[2].prompt) < 10_000
    task, summary = model.requests[3].turns
    assert (task.text, summary.text.endswith("It counted.")) == ("Count", True)
    assert [event["trigger"] for event in chat.events("session.compacted")] == ["auto"]


def test_a_provider_that_finds_it_too_long_brings_a_compaction_but_no_endless_one(chat, model):
    full = Failure(400, "This model's maximum context length is 8192 tokens.")
    model.script("One.", once(full), once(full), "A summary.", "Two.")
    chat.ask("First")
    assert chat.ask("Second")["output"] == "Two."
    model.script(once(full), "Another.", full)
    assert chat.ask("Third", "failed")["error"]["code"] == "context_exceeded"


def test_a_message_that_is_too_long_by_itself_fails_only_its_own_run(chat, model):
    full = Failure(400, "This model's maximum context length is 8192 tokens.")
    model.script(*[lambda request: full if len("".join(request.said("user"))) > 20_000 else "Fine."] * 20)
    assert chat.ask("word " * 10_000, "failed")["error"]["code"] == "context_exceeded"
    assert chat.ask("Never mind")["output"] == "Fine."


def test_a_summary_is_written_from_all_that_the_user_said(chat, model):
    chat.declare(
        "models/a.yaml", "small: {provider: openai-compatible, name: scripted, context_window: 4000}"
    )
    chat = chat.another(model="small")
    rules = [f"Rule {number}" for number in range(5)]
    model.script(*[call("exec", command="seq 700"), "Done."] * len(rules), "A summary.")
    for rule in rules:
        chat.ask(rule)
    compact(chat)
    record = model.requests[-1].prompt
    assert ([rule for rule in rules if rule in record], len(record) <= 8000) == (rules, True)


def test_a_summary_that_was_cut_off_is_no_silent_success(chat, model):
    model.script("Hi.", Reply("They spoke of", out_of_tokens=True))
    chat.ask("Hello")
    assert "cut off" in compact(chat)["warnings"][0]
