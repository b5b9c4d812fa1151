"""A real `roost serve`, in a process of its own, on a free loopback port."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx2
import psutil

from roost.backends.jails.record import read as read_record
from roost.datadir import DataDir
from tests.support.needs import need_root
from tests.support.waiting import wait_for

STREAM = {"Accept": "text/event-stream"}
DIRECT = {"trust_env": False, "timeout": 60}
"""For httpx, whose own five seconds are too few on a loaded machine."""
ROOST = [sys.executable, "-m", "roost"]


def clean_environment(**variables):
    """An environment without the developer's own Roost, models, proxies, container engine or devices."""
    kept = {name: os.environ[name] for name in ("PATH", "HOME", "LANG", "TMPDIR") if name in os.environ}
    kept["ROOST_DOCKER_HOST"] = "unix:///nowhere/docker.sock"
    kept["ROOST_CONTAINERD_ADDRESS"] = "/nowhere/containerd.sock"
    kept["ROOST_CDI_DIRS"] = "/nowhere/cdi"
    kept["ROOST_SPARES"] = "0"  # most servers live too briefly to use them; the shared ones ask for some
    return kept | {name: str(value) for name, value in variables.items()}


class Server:
    nursery = None
    """What it is forked from. The tests have one; the benchmarks start from cold."""

    def __init__(self, data_dir, *arguments, program=ROOST, command=None, **variables):
        self.data_dir = data_dir
        self.log_file = data_dir.with_name(data_dir.name + ".log")
        self.env = clean_environment(ROOST_DATA_DIR=data_dir, **variables)
        self._command = [*(command or [*program, "serve"]), "--port", "0", *arguments]
        self.process = None

    def start(self):
        self.launch()
        return self._connect()

    def launch(self):
        """Without waiting for it to listen."""
        (program, *arguments), cwd = self._command, self.data_dir.parent
        with open(os.devnull, "rb") as nothing, self.log_file.open("ab") as log:
            if self.nursery and program == sys.executable:
                self.process = self.nursery.start(arguments, self.env, cwd, (nothing, log, log))
            else:
                self.process = subprocess.Popen(
                    self._command, env=self.env, cwd=cwd, stdin=nothing, stdout=log, stderr=log
                )

    def _connect(self):
        record = wait_for(self._announcement, "the server to listen", timeout=90)
        self.pid = record.pid
        self.url, self.token = record.url, record.token
        self.api = httpx2.Client(
            base_url=f"{self.url}/api/v1",
            headers={"Authorization": f"Bearer {self.token}"},
            timeout=60,
            limits=httpx2.Limits(max_connections=None),
            trust_env=False,
        )
        return self

    def stop(self, how=signal.SIGTERM):
        if self.process.poll() is None:
            self.process.send_signal(how)
        try:
            self.process.wait(30)
        finally:
            self.process.kill()
            self.api.close()

    def start_again(self):
        """On the port that it had."""
        self._command += ["--port", self.url.rpartition(":")[2]]
        return self.start()

    def kill(self):
        self.stop(signal.SIGKILL)

    @property
    def data(self):
        return DataDir(self.data_dir)

    @property
    def log(self):
        return self.log_file.read_text()

    def kept(self):
        """Its log, its database and its copies: where each part is, and its bytes."""
        files = (self.log_file, *self.data_dir.glob("*"), *self.data.copies.rglob("*"))
        return [(file, file.read_bytes()) for file in files if file.is_file()]

    def create(self, **body):
        """A new workspace's id."""
        response = self.api.post("/workspaces", json=body)
        assert response.status_code == 201, response.text
        return response.json()["id"]

    def refusal(self, **body):
        """The response to an attempt at a workspace that must not be made."""
        response = self.api.post("/workspaces", json=body)
        assert response.status_code >= 400, response.text
        return response

    def run(self, workspace, command, **options):
        response = self.api.post(f"/sandboxes/{workspace}/commands", json={"command": command, **options})
        assert response.status_code == 200, response.text
        return response.json()

    def sh(self, workspace, command, **options):
        """The output of a command that must succeed."""
        result = self.run(workspace, command, **options)
        assert result["exit_code"] == 0, json.dumps(result)
        return result["stdout"]

    def describe(self, workspace, started):
        """The process of a command that `run` has started."""
        return self.api.get(f"/sandboxes/{workspace}/processes/{started['process_id']}").json()

    def is_running(self, workspace, started):
        return self.describe(workspace, started)["running"]

    def tool(self, workspace, name, /, **arguments):
        response = self.api.post(f"/sandboxes/{workspace}/tools/{name}", json=arguments)
        assert response.status_code == 200, response.text
        return response.json()

    def put(self, workspace, path, content):
        response = self.api.put(f"/sandboxes/{workspace}/files", params={"path": path}, content=content)
        assert response.is_success, response.text
        return response.json()

    def get(self, workspace, path):
        response = self.api.get(f"/sandboxes/{workspace}/files", params={"path": path})
        assert response.status_code == 200, response.text
        return response.content

    def change(self, workspace, **settings):
        response = self.api.patch(f"/workspaces/{workspace}", json={"settings": settings})
        assert response.status_code == 200, response.text

    def call(self, method, path, /, **options):
        """The answer to a request that must succeed."""
        response = self.api.request(method, path, **options)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def snapshot(self, workspace, name=None):
        return self.call("POST", f"/workspaces/{workspace}/snapshots", json={"name": name})

    def snapshots(self, workspace):
        return self.call("GET", f"/workspaces/{workspace}/snapshots", params={"limit": 1000})["items"]

    def restore(self, workspace, snapshot, **options):
        return self.call("POST", f"/workspaces/{workspace}/restore", json={"snapshot": snapshot, **options})

    def evict(self, workspace):
        return self.call("DELETE", f"/sandboxes/{workspace}")

    def collect(self):
        return self.call("POST", "/system/store/gc")

    def check(self):
        """The store must be sound."""
        checked = self.call("POST", "/system/store/check")
        assert checked["ok"], checked
        return checked

    def copy_of(self, workspace):
        """The folder on the host that a sandbox has as its /workspace."""
        return self.data.copies / workspace / "workspace"

    def copies(self):
        """The folders of all copies. Spares' come and go, and are left out."""
        return {each for each in self.data.copies.glob("*") if not each.name.startswith("spare-")}

    def guest_of(self, workspace):
        """The first process of a running jail."""
        return psutil.Process(read_record(self.data.scratch / workspace)["child-pid"])

    def spares(self):
        """The guests of those that have got as far as having one."""
        found = set()
        for folder in self.data.scratch.glob("spare-*"):
            with suppress(OSError, ValueError, psutil.NoSuchProcess):
                found.add(self.guest_of(folder.name))
        return found

    def status(self, workspace):
        return self.api.get(f"/sandboxes/{workspace}").json()

    def events(self, workspace, prefix=""):
        response = self.api.get(f"/workspaces/{workspace}/events", params={"limit": 1000})
        return [event for event in response.json()["items"] if event["type"].startswith(prefix)]

    def descendants(self, name=None):
        """With a `name`, only those that have it. Any may end while they are being looked at."""
        found = []
        for each in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if name is None or each.name() == name:
                    found.append(each)
        return found

    def _announcement(self):
        assert self.process.poll() is None, self.log
        record = self.data.last_server()
        return record if record and record.pid == self.process.pid else None


class OnASmallDisk(Server):
    """Its data folder is a file system of 400 MB that only it can see."""

    def __init__(self, data_dir, **variables):
        need_root()
        data_dir.mkdir()
        script = 'mount -t tmpfs -o size=400m,mode=700 small "$0" && exec "$@"'
        super().__init__(
            data_dir, program=["unshare", "--mount", "sh", "-c", script, data_dir, *ROOST], **variables
        )

    @property
    def data(self):
        return DataDir(Path(f"/proc/{self.process.pid}/root{self.data_dir}"))


class Crashing(Server):
    """It kills itself where its fuse says, and starts again."""

    def __init__(self, data_dir, **variables):
        program = [sys.executable, "-P", Path(__file__).with_name("crashing.py")]
        super().__init__(data_dir, program=program, **{"ROOST_SPARES": 1} | variables)
        self.pid = None

    def crash_after(self, points):
        (draft := self.data_dir / "fuse.new").write_text(str(points))
        draft.rename(self.data_dir / "fuse")

    def restart(self):
        """Kill it, unless it has done that itself."""
        with suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)
        self.api.close()
        self._connect()

    def stop(self):
        (self.data_dir / "fuse").unlink(missing_ok=True)
        for child in psutil.Process(self.process.pid).children():
            child.terminate()
        self.process.wait(30)
        self.api.close()

    def _announcement(self):
        assert self.process.poll() is None, self.log
        record = self.data.last_server()
        return record if record and record.pid != self.pid else None


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def error_of(response, status, code):
    """The error in `response`, which must be this one, with a hint."""
    assert response.status_code == status, response.text
    error = response.json()["error"]
    assert error["code"] == code, error
    assert error["message"], error
    assert error["hint"], error
    return error


def sse_events(response):
    """The data of each event in a streamed response."""
    return (json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: "))
