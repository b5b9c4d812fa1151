import json
import subprocess
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection

import pytest

from roost import AlreadyExists, Client, InvalidRequest, NotFound, SetupFailed
from roost.extensions.plugins.configuration import Configuration
from roost.extensions.plugins.installer import draft
from roost.extensions.plugins.manifest import parse
from roost.schema.plugins import PluginOptions, PluginOrigin
from tests.support import probe
from tests.support.needs import need_program
from tests.support.origins import Website
from tests.support.tokens import EVERY_PERMISSION, bearer, issue
from tests.support.waiting import wait_for

KEY = "key-of-the-probe"


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ({"setup": "echo no such package >&2; exit 3"}, "exited with 3\nno such package"),
        ({"command": "echo bad import >&2; exit 1"}, r"(?s)exited with code 1.*bad import"),
        ({"tools": ["tell", "dance"]}, "does not have: dance"),
    ],
)
def test_a_failed_install_says_why_and_leaves_nothing(host, client, manifest, cause):
    before = probe.homes(host)
    with pytest.raises(SetupFailed, match=cause):
        probe.install(host, manifest=manifest)
    assert "probe" not in [each.name for each in client.plugins.list()]
    assert probe.homes(host) == before


def test_an_install_whose_caller_hangs_up_leaves_nothing(host, client):
    before, body = probe.homes(host), probe.zipped(probe.files(setup="touch begun; sleep 600"))
    with closing(HTTPConnection(host.url.removeprefix("http://"))) as caller:
        caller.request("POST", "/api/v1/plugins/archive", body, {"Authorization": f"Bearer {host.token}"})
        wait_for(lambda: list(host.data.copies.glob("plugin*/workspace/begun")))
    wait_for(lambda: probe.homes(host) == before)
    assert probe.install(host).state == "ready"


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("evnts: [run.finished]", "plugin.yaml:4: unknown key 'evnts'; did you mean events"),
        ("events: [run.finishd]", "did you mean run.finished"),
        ("events: [run.*]\ntools: [on_event]", "on_event is for Roost to call"),
        ("config: {properties: {key: {type: string, secret: true}}}", "say `writeOnly: true`"),
        ("config: {properties: {a: {properties: {b: {type: string, writeOnly: true}}}}}", "topmost"),
        ("config: {properties: {a: {type: text}}}", "config: properties.a.type"),
    ],
)
def test_a_manifest_that_would_mislead_is_refused(line, fault):
    with pytest.raises(InvalidRequest, match=fault):
        parse(f"name: a\nversion: 1.10\ncommand: run\n{line}".encode())


def test_a_version_is_read_as_it_is_written():
    assert parse("name: a\r\nversion: 1.10\r\ncommand: run".encode("utf-16")).version == "1.10"


@pytest.mark.parametrize("rule", [{"properties": {"key": {"writeOnly": True, "enum": [""]}}}, {"not": {}}])
def test_a_refusal_never_quotes_a_secret(rule):
    with pytest.raises(InvalidRequest) as refusal:
        Configuration().changed({"properties": {"key": {"writeOnly": True}}} | rule, {"key": KEY})
    assert KEY not in str(refusal.value)


def test_secrets_that_do_not_open_are_not_lost_to_a_change_of_something_else():
    locked, schema = Configuration(locked=True), probe.MANIFEST["config"]
    for changes in ({"greeting": "hi"}, {"key": "[secret]"}):
        with pytest.raises(InvalidRequest, match="restore the key"):
            locked.changed(schema, changes)
    assert locked.changed(schema, {"key": KEY}) == Configuration(secret={"key": KEY})
    assert locked.changed(schema, {"key": None}) == Configuration()


def test_a_field_that_an_upgrade_makes_secret_is_hidden_also_while_it_is_unconfigured():
    def manifest(**key):
        config = {"required": ["url"], "properties": {"url": {}, "key": {"type": "string", **key}}}
        return parse(json.dumps(probe.MANIFEST | {"config": config}).encode())

    origin, options = PluginOrigin(kind="archive"), PluginOptions()
    old = replace(draft(manifest(), origin, options, None), config=Configuration({"key": KEY}))
    assert draft(manifest(writeOnly=True), origin, options, old).config.shown == {"key": "[secret]"}


def test_a_configuration_is_validated_and_its_secrets_are_never_shown_or_stored(host, client):
    probe.install(host)
    workspace = probe.binding(host)
    for config, fault in [
        ({"picky": 3}, "not of type"),
        ({"greting": "a"}, "greeting"),
        ({"key": "key-"}, "8 char"),
    ]:
        with pytest.raises(InvalidRequest, match=fault):
            client.plugins.update("probe", config=config)

    shown = client.plugins.update("probe", config={"key": KEY, "greeting": "hi"})
    assert shown.config == {"greeting": "hi", "key": "[secret]"}
    assert shown.config_schema["properties"]["key"]["writeOnly"]
    client.plugins.update("probe", config=shown.config | {"greeting": None})  # as a form sends it back

    assert probe.tell(host, workspace)["config"] == {"greeting": "hello", "picky": True, "key": "[secret]"}
    assert client.plugins.logs("probe").count("'key': '[secret]'") == 2
    assert [file for file in host.data_dir.glob("roost.db*") if KEY.encode() in file.read_bytes()] == []
    assert KEY in probe.process(host).environ()["PLUGIN_CONFIG"]


@pytest.mark.slow
def test_an_upgrade_keeps_all_but_the_code_and_a_failed_one_keeps_that_too(host, client):
    probe.install(host, config={"greeting": "hi"}, settings={"env": {"WORD": "second"}})
    workspace, homes = probe.binding(host), probe.homes(host)
    host.put(workspace, "before", b"")
    probe.heard(host, workspace, until="before")
    with pytest.raises(AlreadyExists):
        probe.install(host)

    with pytest.raises(SetupFailed):
        probe.install(host, manifest={"version": "2", "command": 'rm "$PLUGIN_DATA"/*'}, upgrade=True)
    with pytest.raises(InvalidRequest, match="no field 'greeting'"):
        probe.install(host, manifest={"version": "2", "config": {}}, upgrade=True)
    assert probe.tell(host, workspace)["made"] == "first"
    assert (client.plugins.get("probe").version, probe.homes(host)) == ("1", homes)

    client.plugins.update("probe", enabled=False)
    host.put(workspace, "between", b"")
    upgraded = probe.install(host, manifest={"version": "2", "setup": "echo $WORD > made"}, upgrade=True)
    assert (upgraded.version, upgraded.state) == ("2", "disabled")
    client.plugins.update("probe", enabled=True)
    assert probe.heard(host, workspace, until="between") == ["workspace.created", "before", "between"]
    told = probe.tell(host, workspace)
    assert (told["made"], told["config"]["greeting"]) == ("second", "hi")
    assert len(probe.homes(host)) == len(homes)

    client.plugins.delete("probe")
    assert len(probe.homes(host)) == len(homes) - 1
    assert client.workspace(workspace).catalog().problems[0].message.startswith("the server has no probe")


@pytest.mark.slow
def test_a_plugin_from_git_is_upgraded_from_there(host, client, tmp_path):
    need_program("git")

    def publish(version):
        for name, text in probe.files(version=version).items():
            (tmp_path / name).write_text(text)
        commit = "git -c user.name=a -c user.email=a@b commit -qm a"
        script = f"git init -q; git add .; {commit}; git update-server-info"
        subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True)

    with Website(tmp_path) as site:
        publish("1")
        first = client.plugins.install(f"http://me:token@{site.place}/.git")
        publish("2")
        second = client.plugins.install(name="probe", upgrade=True)
    assert (first.version, second.version, second.state) == ("1", "2", "ready")
    assert second.origin.git.url == f"{site.url}/.git"


def test_a_plugins_workspace_is_out_of_everyones_reach(host, client):
    before = probe.homes(host)
    probe.install(host)
    [hidden] = (each.name for each in probe.homes(host) - before)
    assert host.call("GET", "/workspaces")["items"] == []
    for path in (f"/workspaces/{hidden}", f"/sandboxes/{hidden}/files?path=made"):
        assert host.api.get(path).status_code == 404
    assert host.api.post("/runtimes", json={"name": "copy", "workspace": hidden}).status_code == 404
    token = issue(host, *EVERY_PERMISSION, workspaces=[hidden])
    assert host.api.get(f"/sandboxes/{hidden}/files?path=made", headers=bearer(token)).status_code == 404
    with Client(host.url, token["token"]) as scoped:
        assert list(scoped.workspaces.list()) == []
    with pytest.raises(InvalidRequest, match="no setting 'ttl_s'"):
        client.plugins.update("probe", settings={"ttl_s": 1})
    with pytest.raises(NotFound, match="did you mean webhook"):
        client.plugins.install("webhooks")
