import json

import pytest

from roost.backends.cdi.registry import Registry
from roost.config import Config
from roost.errors import Unsupported
from roost.schema.settings import Settings
from tests.cli.command import Roost
from tests.support.devices import READ_ZERO, ZERO
from tests.support.server import error_of
from tests.support.tokens import bearer, issue

YAML = """\
---
cdiVersion: 0.5.0
kind: a.test/gpu
containerEdits:
  env: [FROM=common, BOTH=common]
  hooks:
devices:
- name: 0
  containerEdits:
    env: [BOTH={}]
- name: 1:0
"""


@pytest.fixture
def registry(tmp_path):
    def of(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        folders = [tmp_path / name for name in ("early", "missing", "late")]
        return Registry(Config(cdi_dirs=folders, allowed_devices=["*"]))

    return of


def spec(**edits):
    devices = [{"name": "x", "containerEdits": edits}]
    return json.dumps({"cdiVersion": "1.1.0", "kind": "b.test/c", "devices": devices})


@pytest.mark.parametrize(
    "given", ["a/b=0,a/b=1", "\ufeffa/b=0\r\n\r\n a/b=1,\r\n", ["a/b=0\na/b=1", "a/b=0"]]
)
def test_names_may_be_typed_with_commas_or_line_breaks(given):
    assert Settings(devices=given).devices == ["a/b=0", "a/b=1"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_and_yaml_are_read_and_a_later_folder_wins(registry, encoding):
    texts = {"early/z.yaml": YAML.format("early"), "late/a.yaml": YAML.format("late"), "early/b.json": spec()}
    found = registry({name: text.replace("\n", "\r\n").encode(encoding) for name, text in texts.items()})
    assert [each.name for each in found.listing().offered] == ["a.test/gpu=0", "a.test/gpu=1:0", "b.test/c=x"]
    assert found.resolve(["a.test/gpu=0", "a.test/gpu=1:0"]).env == {"FROM": "common", "BOTH": "late"}


@pytest.mark.parametrize("name", ["1.10", "010", "on", "2026-01-02"])
def test_yaml_means_what_was_typed(registry, name):
    edits = "{deviceNodes: [{path: /dev/zero, fileMode: 0640, gid: 44}]}"
    text = f"{YAML.format(1)}- name: {name}\n  annotations: {{note: }}\n  containerEdits: {edits}"
    [node] = registry({"late/a.yaml": text}).resolve([f"a.test/gpu={name}"]).nodes
    assert (node.mode, node.gid) == (0o640, 44)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("x.json", "{", "Expecting"),
        ("x.json", b"\xff\xff\xff", "decode"),
        ("x.yaml", "a:\n\tb: c", "line 2, '\\tb: c'"),
        ("x.yaml", "a:\xa0b\nc: d", "line 1 has a no-break space"),
        ("x.yaml", "", "empty"),
        ("x.yaml", YAML.format(1) + "  name: other", "name is given twice"),
        ("x.json", '{"kind": "a/b", "kind": "a/c"}', "kind is given twice"),
        ("x.yml", YAML, "rename"),
        ("x.JSON", spec(), "rename"),
        ("x.json", spec(devicenodes=[]), "devicenodes"),
        ("x.json", spec(deviceNodes=[{"path": "dev/x"}]), "absolute"),
    ],
)
def test_a_broken_spec_disables_only_itself(registry, name, content, cause):
    listing = registry(
        {"early/a.yaml": YAML.format(1), f"late/{name}": content, "late/notes.txt": "{"}
    ).listing()
    [problem] = listing.problems
    assert name in problem
    assert cause in problem
    assert len(listing.offered) == 2


def test_a_name_that_one_folder_gives_twice_is_left_out(registry):
    listing = registry({"early/a.json": spec(), "late/a.json": spec(), "late/b.json": spec()}).listing()
    assert listing.offered == []
    assert "b.test/c=x" in listing.problems[0]


@pytest.mark.parametrize(
    ("edits", "named"),
    [
        ({"netDevices": [{"hostInterfaceName": "made-up0", "name": "eth0"}]}, "netDevices"),
        ({"intelRdt": {}}, "intelRdt"),
        ({"deviceNodes": [{"path": "/dev/made-up"}]}, "/dev/made-up"),
        ({"deviceNodes": [ZERO | {"type": "b"}]}, "/dev/zero"),
    ],
)
def test_what_no_backend_can_apply_is_refused(registry, edits, named):
    with pytest.raises(Unsupported, match=named):
        registry({"late/a.json": spec(**edits)}).resolve(["b.test/c=x"])


@pytest.mark.slow
def test_the_server_lists_what_is_offered_now_and_refuses_the_rest(server, offer, tmp_path):
    allowed, barred = offer(env=["A=1"]), offer(kind="barred.example/thing", env=["A=1"])
    offer(kind="broken.test/thing", env=["no value"])
    listing = server.call("GET", "/system")["devices"]
    assert {each["name"]: each["allowed"] for each in listing["offered"]} == {allowed: True, barred: False}
    with Roost(server.data_dir, tmp_path) as roost:
        report = roost.out("doctor")
    assert [barred, "no"] in [line.split()[:2] for line in report.splitlines()]
    assert "broken.test.json is left out" in report

    unknown = error_of(server.refusal(settings={"devices": "gpu0"}), 400, "invalid_request")
    assert all(name in unknown["message"] for name in ("gpu0", allowed, barred))
    assert "broken.test.json" in unknown["hint"]
    assert (
        "allowed_devices" in error_of(server.refusal(settings={"devices": barred}), 403, "forbidden")["hint"]
    )
    restricted = bearer(issue(server, "read", workspaces=[server.create()]))
    assert server.call("GET", "/system", headers=restricted)["devices"]["offered"] == []


def test_a_change_recreates_the_sandbox_and_is_a_version(server, offer, workspace, sh, tmp_path):
    names = [offer(deviceNodes=[ZERO]), offer(env=["SECOND=2"])]
    sh("touch kept /tmp/lost; test ! -e /dev/made-up")
    with Roost(server.data_dir, tmp_path) as roost:
        roost.out("ws", "set", workspace, "devices=" + "\r\n".join(names))
    assert sh(f"test -e kept && test ! -e /tmp/lost && {READ_ZERO} && echo $SECOND") == " 00 00\n2\n"
    assert server.status(workspace)["devices"] == names
    version = server.call("GET", f"/workspaces/{workspace}/versions")["items"][-1]
    assert (version["reason"], version["detail"]) == ("settings", "devices")
    assert server.call("POST", f"/sandboxes/{workspace}/stop")["devices"] == []

    for file in server.specs.iterdir():
        file.unlink()
    gone = server.api.post(f"/sandboxes/{workspace}/start")
    assert names[0] in error_of(gone, 503, "sandbox_failed")["message"]
    server.change(workspace, devices="")
    sh("test -e kept && test ! -e /dev/made-up")
