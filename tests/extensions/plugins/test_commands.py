"""`roost plugin` and `roost knowledge`, mostly by way of the manual."""

import json
import re
import shlex
import subprocess

import pytest

from roost.cli import knowledge
from tests.cli.command import Roost
from tests.support import probe
from tests.support.sites import CHECKOUT
from tests.support.waiting import wait_for
from tests.test_docs import blocks

SECRET_FIELD = {"type": "string", "writeOnly": True}


@pytest.fixture
def roost(host, tmp_path):
    with Roost(host.data_dir, tmp_path) as command:
        yield command


@pytest.mark.slow
def test_the_manuals_examples_run(host, client, roost, tmp_path):
    offline = shlex.join(f"--set={key}={json.dumps(value)}" for key, value in probe.offline().items())
    program = shlex.quote(str(roost.nursery.program))
    wrapper = f'roost() {{ [ "$2" != install ] || set -- "$@" {offline}; {program} "$@"; }}'
    script = "\n".join([wrapper, *blocks(CHECKOUT / "docs/plugins.md", "sh")])
    ran = subprocess.run(["bash", "-ec", script], env=host.env, cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert "[handbook.md]\nA refund takes eleven days." in ran.stdout
    assert (tmp_path / "signing-key").read_text().strip() not in ran.stdout + ran.stderr
    assert client.plugins.get("webhook").config["events"] == ["run.finished"]
    assert re.search(r"plugin +tally +bound +Counts commands", ran.stdout)
    host.sh("demo", "true")
    wait_for(lambda: host.tool("demo", "tally__count")["text"] == "1 commands")

    (tmp_path / "papers").mkdir()
    for name, content in {"a.png": b"\x89PNG\0\0\0\1", "b.txt": b"words", ".env": b"KEY=1"}.items():
        (tmp_path / "papers" / name).write_bytes(content)
    status, stdout, stderr = roost.run("knowledge", "ingest", "demo", "papers", "--json")
    assert (status, [each["source"] for each in json.loads(stdout)]) == (1, ["papers/b.txt"])
    assert "papers/a.png: it is neither text nor a PDF" in stderr


def test_a_folder_that_cannot_be_listed_is_not_passed_over_in_silence(tmp_path, monkeypatch):
    def refuse(path):
        raise PermissionError(13, "Permission denied", path)

    with monkeypatch.context() as patch:
        patch.setattr("os.scandir", refuse)  # root may list anything
        assert list(knowledge._files(tmp_path)) == [tmp_path]


@pytest.mark.slow
def test_a_plugin_is_upgraded_disabled_and_removed(host, client, roost, tmp_path):
    probe.install(host)
    (tmp_path / "new.zip").write_bytes(probe.zipped(probe.files(version="2")))
    (tmp_path / "bad.zip").write_bytes(probe.zipped(probe.files(setup="echo sorry; false")))
    status, _, stderr = roost.run("plugin", "upgrade", "probe", "bad.zip")
    assert (status, "| sorry" in stderr) == (1, True)
    upgraded = roost.json(
        "plugin", "upgrade", "probe", "new.zip", "--config=greeting=7", "--config=picky=false"
    )
    assert (upgraded["version"], upgraded["config"]) == ("2", {"greeting": "7", "picky": False})
    wider = {"properties": probe.MANIFEST["config"]["properties"] | {"pin": SECRET_FIELD}}
    (tmp_path / "new.zip").write_bytes(probe.zipped(probe.files(config=wider)))
    upgraded = roost.json("plugin", "upgrade", "probe", "new.zip", "--config=pin", input=b"12345678\n")
    assert upgraded["config"]["pin"] == "[secret]"
    roost.out("plugin", "disable", "probe")
    assert "disabled" in roost.out("plugin", "list")
    roost.out("plugin", "delete", "probe", "--yes")
    assert "there is no plugin" in roost.complaint("plugin", "show", "probe")
