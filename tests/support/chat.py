"""One session on a real server, driven over HTTP."""

import json
from contextlib import contextmanager

import pytest

from tests.support.waiting import wait_for

in_each_format = pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])


class Chat:
    def __init__(self, server, workspace=None, **options):
        self.server = server
        self.workspace = workspace or server.create()
        response = server.api.post(f"/workspaces/{self.workspace}/sessions", json=options)
        assert response.status_code == 201, response.text
        self.id = response.json()["id"]
        self.sandbox = response.json()["sandbox_id"]
        self.path = f"/sessions/{self.id}"

    def send(self, content, **options):
        """The id of the message's run."""
        response = self.server.api.post(f"{self.path}/messages", json={"content": content, **options})
        assert response.status_code == 202, response.text
        return response.json()["run_id"]

    def run(self, run_id):
        return self._get(f"/runs/{run_id}")

    def wait(self, run_id, status="completed", timeout=90):
        """The run, which must end with `status`."""
        wait_for(lambda: self.run(run_id)["finished_at"], "the run to end", timeout)
        run = self.run(run_id)
        assert run["status"] == status, run["error"]
        return run

    def ask(self, content, status="completed", **options):
        return self.wait(self.send(content, **options), status)

    def another(self, **options):
        """A second session in the same workspace."""
        return Chat(self.server, self.workspace, **options)

    def change(self, **settings):
        self.server.change(self.workspace, **settings)

    def declare(self, path, text):
        self.server.put(self.workspace, f".roost/{path}", text.encode())

    def agent(self, name, front="", prompt=""):
        self.declare(f"agents/{name}.md", f"---\n{front}\n---\n{prompt or f'You are {name}.'}\n")

    def pending(self, count=1):
        """The calls that wait for approval, once there are that many."""

        def enough():
            found = self._get("/approvals", status="pending", workspace=self.workspace)["items"]
            return len(found) == count and found

        return wait_for(enough, "a call to ask for approval")

    def decide(self, approval, decision="approve", **more):
        return self.server.call("POST", f"/approvals/{approval['id']}", json={"decision": decision, **more})

    def told(self):
        """What the tools have answered."""
        return [message["content"] for message in self.messages("tool")]

    def cancel(self, run_id):
        response = self.server.api.post(f"/runs/{run_id}/cancel")
        assert response.status_code == 200, response.text
        return response.json()

    def messages(self, role=None):
        found = self._get(f"{self.path}/messages", limit=1000)["items"]
        return [message for message in found if role in (None, message["role"])]

    def events(self, prefix=""):
        found = self._get(f"{self.path}/events", limit=1000)["items"]
        return [event for event in found if event["type"].startswith(prefix)]

    @contextmanager
    def stream(self, last_event_id=None):
        headers = {"Accept": "text/event-stream"} | (
            {"Last-Event-ID": last_event_id} if last_event_id else {}
        )
        with self.server.api.stream("GET", f"{self.path}/events", headers=headers) as response:
            assert response.status_code == 200
            yield _events(response)

    def wait_for_file(self, path):
        exists = f"test -e {path}"
        wait_for(lambda: self.server.run(self.workspace, exists)["exit_code"] == 0, path)

    def sh(self, command):
        return self.server.sh(self.workspace, command)

    def _get(self, path, **params):
        response = self.server.api.get(path, params=params)
        assert response.status_code == 200, response.text
        return response.json()


def until(events, kind):
    """The events of a stream up to and with the first of type `kind`."""
    seen = [next(events)]
    while seen[-1]["type"] != kind:
        seen.append(next(events))
    return seen


def _events(response):
    fields, pending = {}, b""
    for chunk in response.iter_bytes():
        *lines, pending = (pending + chunk).split(b"\n")
        for line in lines:
            name, _, value = line.decode().partition(": ")
            fields[name] = value
            if not line and "data" in fields:
                event = json.loads(fields.pop("data"))
                assert (fields["id"], fields["event"]) == (str(event["seq"]), event["type"])
                yield event
