"""deploy/compose.yaml, run by Docker. That builds the image, so only `scripts/test compose` runs this.

No public image can be counted on, so Debian's PostgreSQL stands in for the official one. The engine has no
iptables and so no DNS, and the database's name is in /etc/hosts instead.
"""

import json
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from tests.support import builds
from tests.support.chat import Chat
from tests.support.deployed import PATIENCE_S, Deployed, leading_to
from tests.support.engines import CACHE, PATH, Docker
from tests.support.model import KEY, Reply, call
from tests.support.needs import need
from tests.support.origins import Listening
from tests.support.sites import CHECKOUT
from tests.support.waiting import wait_for
from tests.test_docs import blocks

pytestmark = pytest.mark.timeout(3600)  # the first may have to build the image

FILE = CHECKOUT / "deploy/compose.yaml"
POSTGRES = "localhost/postgres:test"
GATEWAY, DATABASE = "10.89.0.1", "10.89.0.200"
WORKERS = {"worker-1", "worker-2"}

AS_THE_OFFICIAL_IMAGE = """set -e
PATH=$$(echo /usr/lib/postgresql/*/bin):$$PATH
export PGDATA=/var/lib/postgresql/data
as_postgres="setpriv --reuid postgres --regid postgres --clear-groups"
if [ ! -e $$PGDATA/PG_VERSION ]; then
    chown postgres $$PGDATA
    printf '%s\n' "$$POSTGRES_PASSWORD" >/tmp/password
    $$as_postgres initdb --no-sync --encoding=UTF8 --username="$$POSTGRES_USER" --pwfile=/tmp/password
    echo "CREATE DATABASE $$POSTGRES_USER" | $$as_postgres postgres --single postgres
    echo "host all all all scram-sha-256" >>$$PGDATA/pg_hba.conf
    echo "listen_addresses = '*'" >>$$PGDATA/postgresql.conf
fi
install --directory --owner postgres /run/postgresql
exec $$as_postgres "$$@"
"""


class Project(Deployed):
    """A copy of the file, with the .env that the manual makes."""

    def __init__(self, folder):
        need((CACHE / "compose/bin/docker-compose").exists(), "Docker Compose in .cache")
        self.engine, self.folder = Docker.shared(), folder / "deploy"
        self.folder.mkdir()
        shutil.copy(FILE, self.folder)
        script = blocks(CHECKOUT / "docs/deploying.md", "sh")[0]
        subprocess.run(["bash", "-ec", script], cwd=folder, check=True)
        self.variables = dict(line.split("=", 1) for line in (self.folder / ".env").read_text().split())

    def set(self, **variables):
        self.variables |= variables
        (self.folder / ".env").write_text(
            "".join(f"{name}='{value}'\n" for name, value in self.variables.items())
        )

    def attempt(self, *arguments):
        env = {"PATH": PATH, "HOME": self.folder, "DOCKER_HOST": f"unix://{self.engine.socket}"}
        command = [CACHE / "compose/bin/docker-compose", *arguments]
        return subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True, timeout=900)

    def compose(self, *arguments):
        done = self.attempt(*arguments)
        assert done.returncode == 0, done.stderr + self.attempt("logs", "--tail=30").stdout
        return done.stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory, scripted):
    project = Project(tmp_path_factory.mktemp("compose"))
    engine = project.engine
    builds.load(engine, builds.roost_image())
    engine.add_image(POSTGRES, (CACHE / "images/postgres.tar").read_bytes())
    services = {
        name: {"image": builds.IMAGE, "extra_hosts": [f"postgres:{DATABASE}"]}
        for name in ("server", *WORKERS)
    }
    services["postgres"] = {
        "image": POSTGRES,
        "entrypoint": ["sh", "-c", AS_THE_OFFICIAL_IMAGE, "sh"],
        "networks": {"default": {"ipv4_address": DATABASE}},
    }
    network = {"ipam": {"config": [{"subnet": "10.89.0.0/24", "gateway": GATEWAY}]}}
    override = {"services": services, "networks": {"default": network}}
    (project.folder / "compose.override.yaml").write_text(json.dumps(override))

    def to_the_published_port(client, *_):
        with engine.inside(socket.create_connection, ("127.0.0.1", 8787)) as server:
            builds.splice(client, server)

    with (
        engine.inside(Listening, leading_to(scripted.url), "0.0.0.0") as model,
        Listening(to_the_published_port, "127.0.0.1") as door,
    ):
        project.set(
            POSTGRES_PASSWORD=project.variables["POSTGRES_PASSWORD"] + "@/:#% $x",
            ROOST_MODEL="openai-compatible:scripted",
            ROOST_MODEL_URL=f"http://{GATEWAY}:{model.port}/v1",
            ROOST_MODEL_KEY=KEY,
            ROOST_LEASE_S=60,  # so that no lease lapses on a busy machine
        )
        Deployed.__init__(project, f"http://{door.place}", project.variables["ROOST_TOKEN"])
        try:
            project.compose("up", "--no-build", "--wait")
            yield project
        finally:
            project.api.close()
            project.compose("down", "--volumes", "--timeout=0")


@pytest.mark.parametrize("name", ["POSTGRES_PASSWORD", "ROOST_TOKEN", "ROOST_SECRET_KEY"])
def test_no_secret_has_a_default(tmp_path, name):
    (project := Project(tmp_path)).compose("config")
    assert (project.folder / ".env").stat().st_mode & 0o077 == 0
    project.set(**{name: ""})
    assert (done := project.attempt("config")).returncode != 0
    assert name in done.stderr


def test_an_agent_works_in_a_sandbox_that_sees_none_of_its_workers_secrets(project, model):
    assert project.workers().keys() == WORKERS
    model.script(call("exec", command="python -c 'print(6 * 7)' > answer"), "Done.")
    chat = Chat(project)
    chat.wait(chat.send("Work it out."), timeout=PATIENCE_S)
    assert project.get(chat.workspace, "answer") == b"42\n"
    assert project.status(chat.workspace)["backend"] == "bubblewrap"

    variables = chat.sh("cat /proc/[0-9]*/environ 2>/dev/null | tr '\\0' '\\n'")
    assert "PATH=" in variables
    for name in ("POSTGRES_PASSWORD", "ROOST_TOKEN", "ROOST_SECRET_KEY", "ROOST_MODEL_KEY"):
        assert project.variables[name] not in variables
    chat.sh("test ! -e /srv/roost && test ! -e /var/lib/roost")
    project.check()


def test_stopping_a_worker_drains_it_and_the_run_goes_on_with_its_files(project, model):
    chat, gate = Chat(project), model.gate()
    model.script(
        call("exec", command="echo once >> log; echo unsaved > ~/note"),
        Reply("Now read them.", call("exec", command="cat log ~/note").calls, gate=gate),
        "Done.",
    )
    run = chat.send("Work.")
    wait_for(lambda: len(model.requests) == 2, "the model to be asked again", timeout=PATIENCE_S)
    old = project.status(chat.workspace)["worker"]
    with ThreadPoolExecutor(1) as thread:
        stopped = thread.submit(project.compose, "stop", old)
        project.await_worker(old, "draining")
        gate.set()
        stopped.result()
    chat.wait(run, timeout=PATIENCE_S)
    assert "once\nunsaved" in chat.told()[-1]
    assert {project.status(chat.workspace)["worker"]} == WORKERS - {old} == project.workers().keys()
    assert project.workers("stopped").keys() == {old}


def test_files_outlast_the_containers(project):
    project.sh(workspace := project.create(), "echo kept > ~/note")
    project.compose("down")
    project.compose("up", "--no-build", "--wait")
    assert project.sh(workspace, "cat ~/note") == "kept\n"
    assert not project.events(workspace, "copy.lost")


@pytest.mark.parametrize("left_out", ["seccomp=unconfined", "systempaths=unconfined"])
def test_a_worker_needs_each_option_and_says_so(project, left_out):
    options = yaml.safe_load(FILE.read_text())["services"]["worker-1"]["security_opt"]
    options.remove(left_out)
    flags = ["--rm", "--network=none", "--cap-drop=ALL", *(f"--security-opt={each}" for each in options)]
    with pytest.raises(AssertionError, match=left_out):
        builds.docker(project.engine, "run", *flags, builds.IMAGE, "doctor")
