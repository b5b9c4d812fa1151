import pytest

from tests.support.devices import READ_ZERO, ZERO, bind
from tests.support.server import error_of


@pytest.fixture
def server(request, site):
    return site(getattr(request, "param", "podman"))


def failure(server, workspace):
    error = error_of(server.api.post(f"/sandboxes/{workspace}/start"), 503, "sandbox_failed")
    assert server.status(workspace)["devices"] == []
    return error


def test_the_engine_applies_the_spec(server, offer, create):
    mount = bind(server.folder({"file": "mounted\n"}), "/opt/made-up", "ro")
    name = offer([server.specs, server.engine.specs], deviceNodes=[ZERO], mounts=[mount], env=["A=b"])
    workspace = create(devices=[name])
    assert server.sh(workspace, f"{READ_ZERO}; cat /opt/made-up/file; echo $A") == " 00 00\nmounted\nb\n"
    assert server.status(workspace)["devices"] == [name]


def test_a_profiles_devices_and_image_are_versions_of_their_kinds(server, client, offer, create):
    devices = {"devices": [offer(env=["A=b"])]}
    client.profiles.set("equipped", {})
    workspace = client.workspace(create(profile="equipped"))
    client.profiles.set("equipped", devices)
    client.profiles.set("equipped", devices | {"image": "localhost/other"})
    workspace.update(settings={"image": "localhost/own"})
    assert [(each.reason, each.detail) for each in workspace.versions()][1:] == [
        ("settings", "devices (profile equipped)"),
        ("image", "image (profile equipped)"),
        ("image", "image"),
    ]


@pytest.mark.parametrize(
    ("engines", "complaint"),
    [
        ({"env": ["A=b"]}, "/dev/made-up/zero0 was asked for"),
        ({"deviceNodes": [ZERO | {"hostPath": "/dev/null"}]}, "is not the device c 1:5"),
        ({"deviceNodes": [ZERO]}, "mount at /mnt was asked for"),
    ],
)
def test_an_engine_that_attached_something_else_fails_the_start(server, offer, create, engines, complaint):
    name = offer(deviceNodes=[ZERO], mounts=[bind("/usr/share", "/mnt", "ro")])
    offer([server.engine.specs], name.partition("=")[0], **engines)
    assert complaint in failure(server, create(devices=[name]))["message"]


@pytest.mark.parametrize("server", ["docker"], indirect=True)
def test_an_engine_that_refuses_the_device_is_explained(server, offer, create):
    name = offer(deviceNodes=[ZERO])
    error = failure(server, create(devices=[name]))
    assert name in error["message"]
    assert "CDI" in error["hint"]


@pytest.mark.parametrize("server", ["containerd"], indirect=True)
@pytest.mark.slow
def test_roost_applies_the_spec_for_containerd(server, offer, create):
    folder = server.folder({"file": "mounted\n"})
    hook = {"hookName": "createRuntime", "path": "/bin/sh", "args": ["sh", "-c", f"echo hook > {folder}/ran"]}
    # No driver has these numbers, so only a device cgroup's refusal comes before "No such device".
    absent = {"path": "/dev/absent", "type": "c", "major": 4000, "minor": 1, "permissions": "r"}
    edits = {"mounts": [bind(folder, "/opt/made-up", "ro")], "env": ["A=b"], "additionalGids": [4321]}
    workspace = create(devices=[name := offer(deviceNodes=[ZERO, absent], hooks=[hook], **edits)])
    seen = server.sh(workspace, f"{READ_ZERO}; cat /opt/made-up/{{file,ran}}; echo $A; id -G | cut -d' ' -f2")
    assert seen == " 00 00\nmounted\nhook\nb\n4321\n"
    assert "No such device" in server.run(workspace, "cat /dev/absent")["stderr"]
    assert "not permitted" in server.run(workspace, "echo > /dev/absent")["stderr"]
    assert server.status(workspace)["devices"] == [name]
