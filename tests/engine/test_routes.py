import pytest

from tests.support.chat import Chat, until
from tests.support.model import Reply, call
from tests.support.server import error_of


def paged(api, path):
    page = {"next_cursor": None}
    while True:
        cursor = {"cursor": page["next_cursor"]} if page["next_cursor"] else {}
        page = api.get(path, params={"limit": 2, **cursor}).json()
        yield from page["items"]
        if page["next_cursor"] is None:
            return


def test_a_run_is_told_as_events_while_it_happens(chat, model):
    gate = model.gate()
    model.script(call("exec", command="true"), Reply("All is well.", gate=gate))
    with chat.stream() as events:
        run = chat.send("Check")
        seen = until(events, "message.delta")
        assert chat.run(run)["status"] == "running"
        gate.set()
        seen += until(events, "run.finished")
    assert [event["type"] for event in seen] == [
        *("run.queued", "run.started", "message.completed", "tool.started", "tool.finished"),
        *["message.delta"] * 3,
        *("message.completed", "run.finished"),
    ]
    assert "".join(event["text"] for event in seen[5:8]) == seen[-1]["output"] == "All is well."
    assert {event["message_id"] for event in seen[5:9]} == {chat.messages()[-1]["id"]}


def test_a_stream_that_is_dropped_resumes_with_no_gap_and_no_repeat(chat, model):
    gate = model.gate()
    model.script(Reply("word " * 50, call("exec", command="true").calls, gate=gate), "Done.")
    chat.send("Talk")
    with chat.stream() as events:
        before = until(events, "message.delta")
    gate.set()
    with chat.stream(last_event_id=str(before[-1]["seq"])) as events:
        after = until(events, "run.finished")
    assert before + after == chat.events()


def test_every_list_can_be_read_in_pages(chat, model):
    model.script(*[call("glob", pattern="*"), "Done."] * 3)
    runs = [chat.ask(str(number))["id"] for number in range(3)]
    sessions = [chat.id, *(Chat(chat.server, chat.workspace).id for _ in range(2))]
    api = chat.server.api
    assert [run["id"] for run in paged(api, f"{chat.path}/runs")] == runs
    assert [each["id"] for each in paged(api, f"/workspaces/{chat.workspace}/sessions")] == sessions
    assert list(paged(api, f"{chat.path}/messages")) == chat.messages()
    assert list(paged(api, f"/runs/{runs[1]}/steps")) == chat.messages()[5:8]
    assert list(paged(api, f"{chat.path}/events")) == chat.events()
    error_of(api.get(f"{chat.path}/messages", params={"cursor": "x"}), 400, "invalid_request")


def test_a_repeated_request_with_a_key_creates_nothing_more(chat, model):
    model.script("Once.")
    api, key = chat.server.api, {"Idempotency-Key": "k"}
    sessions = f"/workspaces/{chat.workspace}/sessions"
    assert api.post(sessions, headers=key).json() == api.post(sessions, json={}, headers=key).json()
    assert len(api.get(sessions).json()["items"]) == 2

    first, again = (api.post(f"{chat.path}/messages", json={"content": "Go"}, headers=key) for _ in range(2))
    assert first.json() == again.json()
    chat.wait(first.json()["run_id"])
    assert [message["id"] for message in chat.messages("user")] == [first.json()["message_id"]]
    error_of(api.post(f"{chat.path}/messages", json={"content": "Other"}, headers=key), 409, "conflict")


@pytest.mark.parametrize(
    "body",
    [
        "{}",
        '{"content": ""}',
        '{"content": " \\n"}',
        '{"content": "\\ud83d"}',
        '{"content": "a", "contnet": 1}',
    ],
)
def test_a_bad_message_is_refused_and_changes_nothing(chat, body):
    headers = {"Content-Type": "application/json"}
    response = chat.server.api.post(f"{chat.path}/messages", content=body, headers=headers)
    assert response.is_client_error
    assert response.json()["error"]["code"] == "invalid_request"
    assert chat.messages() == chat.events() == []


def test_what_does_not_exist_is_not_found(server_for):
    api = server_for("chat").api
    for path in ("", "/messages", "/runs", "/events"):
        error_of(api.get(f"/sessions/s0{path}"), 404, "not_found")
    for response in (
        api.get("/sessions/s0/events", headers={"Accept": "text/event-stream"}),
        api.post("/sessions/s0/messages", json={"content": "Hello"}),
        api.delete("/sessions/s0"),
        api.post("/workspaces/w0/sessions"),
        api.get("/workspaces/w0/sessions"),
        api.get("/runs/r0"),
        api.get("/runs/r0/steps"),
        api.post("/runs/r0/cancel"),
    ):
        error_of(response, 404, "not_found")
