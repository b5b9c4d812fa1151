import os
import stat

import pytest

from tests.support.devices import READ_ZERO, ZERO, bind, nvidia_hook
from tests.support.needs import need, need_root
from tests.support.server import error_of

on_every_jail = pytest.mark.parametrize(
    "server", ["bubblewrap", "ordinary-user", "nsjail", "nsjail-ordinary-user"], indirect=True
)


@pytest.fixture
def server(request, site):
    return site(getattr(request, "param", "bubblewrap"))


@on_every_jail
def test_a_spec_in_the_manner_of_nvidias_is_applied(server, offer, create):
    driver = server.folder({"icd.json": "icd\n", "lib/libmade-up.so": "library\n"})
    name = offer(
        deviceNodes=[ZERO | {"type": "c", "major": 1, "minor": 5}, {"path": "/dev/null"}],
        hooks=[
            nvidia_hook("create-symlinks", "--link", "../zero0::/dev/made-up/by-path/pci-0:00.0"),
            nvidia_hook("chmod", "--mode", "755", "--path", "/dev/made-up"),
        ],
        common={
            "env": ["VISIBLE=a=b"],
            "mounts": [
                bind("/usr/bin/env", "/usr/bin/env", "ro", "nosuid", "nodev"),
                bind(driver / "icd.json", "/etc/vulkan/icd.d/made-up.json", "ro"),
                bind(driver / "icd.json", "/tmp/made-up/icd.json", "ro"),
                bind(driver / "lib", "/opt/made-up/lib", "ro"),
            ],
            "hooks": [
                nvidia_hook("create-symlinks", f"--link={os.path.realpath('/bin/sh')}::/bin/sh"),
                nvidia_hook("enable-cuda-compat", "--host-driver-version=1.2.3"),
                nvidia_hook("update-ldcache", "--folder", "/lib", "--folder", "/opt/made-up/lib"),
            ],
        },
    )
    workspace = create(devices=[name])
    shown = server.sh(
        workspace,
        f"{READ_ZERO}; echo x > /dev/made-up/by-path/pci-0:00.0; echo $VISIBLE $LD_LIBRARY_PATH; "
        "cat /etc/vulkan/icd.d/* /tmp/made-up/* /opt/made-up/lib/* /etc/hostname; ! touch /opt/made-up/lib/x",
    )
    assert shown == " 00 00\na=b /opt/made-up/lib\nicd\nicd\nlibrary\nroost\n"
    assert server.status(workspace)["devices"] == [name]
    assert not list(server.data_dir.glob("toolkits/*/etc/vulkan"))


def test_a_writable_mount_takes_no_setuid_file_and_root_keeps_the_device(server, offer, create):
    (shared := server.folder()).chmod(0o777)
    workspace = create(devices=[offer(deviceNodes=[ZERO], mounts=[bind(shared, "/run/made-up")])], root=True)
    assert (
        server.sh(workspace, f"sudo {READ_ZERO}; touch /run/made-up/x; ! chmod u+s /run/made-up/x")
        == " 00 00\n"
    )
    assert not (shared / "x").stat().st_mode & stat.S_ISUID


def test_a_node_that_the_user_cannot_open_takes_its_group(server, offer, create):
    need_root()
    node = server.folder() / "zero"
    need(not os.statvfs(node.parent).f_flag & os.ST_NODEV, "a temporary folder where devices work")
    os.mknod(node, stat.S_IFCHR, os.stat("/dev/zero").st_rdev)
    os.chown(node, 0, 61234)
    node.chmod(0o660)
    nodes = [ZERO | {"hostPath": str(node)}]
    refusal = error_of(server.refusal(settings={"devices": [offer(deviceNodes=nodes)]}), 400, "unsupported")
    assert f"{node}, which the sandbox's user" in refusal["message"]
    workspace = create(devices=[offer(deviceNodes=nodes, additionalGids=[0, 61234])])
    assert server.sh(workspace, f"{READ_ZERO}; id -G") == " 00 00\n61000 61234\n"


@pytest.mark.parametrize(
    ("edits", "named"),
    [
        ({"hooks": [{"hookName": "prestart", "path": "/bin/made-up"}]}, "/bin/made-up"),
        ({"hooks": [nvidia_hook("newer-hook")]}, "newer-hook"),
        ({"hooks": [nvidia_hook("chmod", "--mode", "777", "--path", "/dev/made-up")]}, "chmod"),
        ({"hooks": [nvidia_hook("create-symlinks", "--link", "env::/usr/bin/made-up")]}, "/usr/bin/made-up"),
        ({"deviceNodes": [ZERO | {"type": "c", "major": 1, "minor": 3}]}, "1:3"),
        ({"deviceNodes": [ZERO | {"permissions": "r"}]}, "permissions r"),
        ({"deviceNodes": [ZERO | {"path": "/dev/null"}]}, "/dev/null"),
        ({"mounts": [{"hostPath": "tmpfs", "containerPath": "/made-up", "type": "tmpfs"}]}, "/made-up"),
        ({"mounts": [bind("/usr/share", "/made-up", "rshared")]}, "rshared"),
        ({"mounts": [bind("/made-up", "/opt/made-up")]}, "/made-up"),
        ({"mounts": [bind("/usr/bin/env", "/usr/bin/made-up", "ro")]}, "/usr/bin/made-up"),
        ({"mounts": [bind("/usr/share", "/opt/../workspace/x", "ro")]}, "/workspace/x"),
    ],
)
def test_what_cannot_be_applied_is_refused_by_name(server, offer, edits, named):
    refusal = server.refusal(settings={"devices": [offer(**edits)]})
    assert named in error_of(refusal, 400, "unsupported")["message"]
