"""Real things on a server, so that requests get past 404. Each is made when it is first asked for."""

import itertools
from functools import cached_property

from tests.support import probe
from tests.support.model import call
from tests.support.skills import skill, zipped
from tests.support.waiting import wait_for

_IN_THE_WORKSPACE = ("workspace", "file", "session", "run", "snapshot", "artifact", "process")
_SPOILED_BY = {
    "delete_workspace": _IN_THE_WORKSPACE,
    **dict.fromkeys(("delete_session", "send_message", "compact_session"), ("session", "run")),
    "rewind_session": ("run",),
    "undo_run": ("run",),
    "delete_snapshot": ("snapshot",),
    "delete_artifact": ("artifact", "run"),
    "decide_approval": ("approval",),
    "retry_run": ("failed_run",),
    "delete_volume": ("volume",),
    "delete_runtime": ("runtime",),
    "delete_profile": ("profile",),
    "delete_skill": ("skill",),
    "delete_mcp_server": ("mcp_server",),
    "delete_plugin": ("plugin",),
    "delete_document": ("document",),
    "revoke_token": ("token",),
    "delete_secret": ("secret",),
    "delete_computer": ("computer",),
    **dict.fromkeys(("kill_process", "send_signal", "send_input"), ("process",)),
    **dict.fromkeys(("stop_sandbox", "evict_sandbox"), ("process",)),
    **dict.fromkeys(("delete_file", "move_file", "restore_snapshot", "import_archive"), ("file", "process")),
}
_DECLARED = {
    ".roost/actions/tell/ACTION.yaml": "entry: 'true'",
    ".mcp.json": '{"mcpServers": {"declared": {"command": "false"}}}',
}
_numbers = itertools.count()


def fresh():
    return f"name{next(_numbers)}"


class Things:
    def __init__(self, server, model):
        self._server, self._model, self._call = server, model, server.call

    def forget_what_is_spoiled(self, operation):
        for name in _SPOILED_BY.get(operation, ()):
            vars(self).pop(name, None)

    def _declare(self, workspace):
        for path, text in _DECLARED.items():
            self._server.put(workspace, path, text)
        return workspace

    @cached_property
    def workspace(self):
        return self._server.create(settings={"artifacts": ["report"], "models": {"allow": ["*"]}})

    @cached_property
    def changeable(self):
        """A workspace whose settings may become anything."""
        return self._server.create()

    @cached_property
    def declaring(self):
        return self._declare(self._server.create())

    @cached_property
    def asking(self):
        return self._declare(self._server.create(settings={"approval": {"default": "ask"}}))

    @cached_property
    def knowing(self):
        self._call("POST", "/plugins", json={"source": "knowledge", "settings": probe.offline()})
        return probe.binding(self._server, "knowledge")

    @cached_property
    def document(self):
        path = f"/workspaces/{self.knowing}/knowledge"
        return self._call("PUT", path, params={"source": fresh()}, content=b"Some words")["source"]

    @cached_property
    def file(self):
        self._server.put(self.workspace, path := f"{fresh()}/file", "Some words\n")
        return path

    @cached_property
    def process(self):
        return self._server.run(self.workspace, "cat", background=True)["process_id"]

    @cached_property
    def session(self):
        return self._new_session()

    @cached_property
    def run(self):
        self._model.script(call("write", path="report", content=fresh()), "Done.", prompt=(prompt := fresh()))
        return self._ended(self.session, prompt, "completed")

    @cached_property
    def failed_run(self):
        return self._ended(self._new_session(), "The script has no reply to this", "failed")

    @cached_property
    def approval(self):
        run = self._call("POST", f"/workspaces/{self.asking}/actions/tell/runs", json={})["run_id"]
        session = {"session": self._call("GET", f"/runs/{run}")["session_id"]}
        return wait_for(lambda: self._call("GET", "/approvals", params=session)["items"])[0]["id"]

    @cached_property
    def snapshot(self):
        assert self.file
        return self._server.snapshot(self.workspace)["id"]

    @cached_property
    def artifact(self):
        assert self.run
        return self._call("GET", f"/workspaces/{self.workspace}/artifacts")["items"][-1]["id"]

    @cached_property
    def volume(self):
        mounts = [{"type": "volume", "name": (name := fresh()), "path": "/shared"}]
        self._server.sh(workspace := self._server.create(settings={"mounts": mounts}), "true")
        self._call("DELETE", f"/workspaces/{workspace}")
        return name

    @cached_property
    def runtime(self):
        return self._call("POST", "/runtimes", json={"name": fresh()})["name"]

    @cached_property
    def profile(self):
        return self._call("PUT", f"/profiles/{fresh()}", json={})["name"]

    @cached_property
    def skill(self):
        return self._call("POST", "/skills", content=zipped(skill(fresh())))["changed"][0]

    @cached_property
    def mcp_server(self):
        return self._call("PUT", f"/mcp-servers/{fresh()}", json={"command": "false"})["name"]

    @cached_property
    def plugin(self):
        return probe.install(self._server, fresh()).name

    @cached_property
    def token(self):
        return self._call("POST", "/tokens", json={"label": "a=b", "permissions": ["read"]})["id"]

    @cached_property
    def secret(self):
        return self._call("PUT", f"/secrets/{fresh()}", json={"value": "never shown"})["name"]

    @cached_property
    def computer(self):
        return self._call("POST", "/computers", json={"name": fresh()})["name"]

    @cached_property
    def worker(self):
        return next((each["id"] for each in self._call("GET", "/workers")["items"]), "worker")

    def _new_session(self):
        return self._call("POST", f"/workspaces/{self.workspace}/sessions", json={})["id"]

    def _ended(self, session, prompt, status):
        run = self._call("POST", f"/sessions/{session}/messages", json={"content": prompt})["run_id"]
        wait_for(lambda: self._call("GET", f"/runs/{run}")["finished_at"], "the run to end", timeout=120)
        assert (ended := self._call("GET", f"/runs/{run}"))["status"] == status, ended
        return run
