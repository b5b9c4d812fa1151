import os
import zipfile
from io import BytesIO

from tests.support.server import error_of

ATTEMPTS = """
import ctypes, fcntl, os, resource, socket, struct
libc = ctypes.CDLL(None, use_errno=True)
def call(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "")
NET_RAW = struct.pack("5I", 0x02000001, 1 << 13, 0, 0, 0)
attempts = {
    "file capability": lambda: os.setxattr("program", "security.capability", NET_RAW),
    "set-uid": lambda: os.chmod("program", 0o4755),
    "read_only": lambda: open("fixed/canary", "w"),
    "unmount": lambda: call(libc.umount2(b"/workspace/secret", 2)),
    "device": lambda: os.mknod("/tmp/device", 0o20600, os.makedev(1, 3)),
    "guest's memory": lambda: open("/proc/1/mem", "rb"),
    "guest's descriptors": lambda: os.readlink("/proc/1/fd/0"),
    "raw socket": lambda: socket.socket(socket.AF_INET, socket.SOCK_RAW, 1),
    "hostname": lambda: socket.sethostname("changed"),
    "hard limit": lambda: resource.setrlimit(resource.RLIMIT_CORE, (1, 1)),
    **{
        f"namespace {flag:#x}": lambda flag=flag: call(libc.unshare(flag))
        for flag in (0x80, 0x20000, 0x2000000, 0x4000000, 0x8000000, 0x20000000, 0x40000000)
    },
}
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
for name, attempt in attempts.items():
    try:
        attempt()
    except (OSError, ValueError):
        continue
    print(name)
print("as uid", os.getuid())
"""


def wheel():
    content = BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("tiny.py", "print('imported')")
        archive.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        archive.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("tiny-1.dist-info/RECORD", "")
    return content.getvalue()


def test_sudo_does_what_scripts_expect(server, create):
    workspace = create(root=True, env={"MINE": "mine"})
    expected = {
        "sudo whoami; sudo -n -u root -- id -u; whoami": "root 0 user",
        "sudo sudo whoami; sudo sudo -u user whoami; sudo sudo --user=user sudo whoami": "root user root",
        "sudo sh -c 'echo $HOME $USER $SUDO_USER ${MINE-reset}'": "/root root user reset",
        "sudo -E printenv MINE HOME; sudo -EH printenv HOME": "mine /home/user /root",
        "sudo --preserve-env=MINE A='b c' printenv MINE A": "mine b c",
        "diff <(printenv PATH HTTPS_PROXY PIP_CERT) <(sudo printenv PATH HTTPS_PROXY PIP_CERT)": "",
        "sudo -i pwd; sudo -s echo '$USER' 'a;b'; echo whoami | sudo -s": "/root root a;b root",
        "sudo -k && sudo -v && echo input | sudo -S cat": "input",
        "sudo sh -c 'exit 7'; echo $?; sudo sh -c 'kill $$'; echo $?": "7 143",
        "sudo yes | head -1; echo ${PIPESTATUS[0]}": "y 141",
        "echo whoami > plain; chmod +x plain; sudo ./plain": "root",
        "sudo -u other true 2>&1 | grep -o 'unknown user'; sudo -Z true || echo $?": "unknown user 1",
        "sudo git init -q a && git -C a status -s && git init -q b && sudo git -C b status -s": "",
        "sudo chown -R user:user a && tar c --owner=7 --group=7 plain | sudo tar x -C a": "",
        "echo shut > shut; chmod 0 shut; cat shut || sudo cat shut": "shut",
        "sudo pip install -q --no-index tiny-1-py3-none-any.whl && python -c 'import tiny'": "imported",
    }
    server.put(workspace, "tiny-1-py3-none-any.whl", wheel())
    assert {line: " ".join(server.sh(workspace, line).split()) for line in expected} == expected
    assert "even root" in server.run(workspace, "sudo touch /usr/bin/x")["hint"]

    server.change(workspace, root=False)
    refused = server.run(workspace, "sudo true")
    assert refused["exit_code"] == 1
    assert refused["stderr"] == "sudo: this sandbox has no root; that takes the workspace setting `root`\n"


def test_root_is_no_more_than_the_user_outside(server, create):
    project = server.folder({"program": "", "fixed/canary": "whole", "secret": "canary"})
    workspace = create(attach=project, root=True, read_only=["fixed"], hidden=["secret"])
    assert server.sh(workspace, "sudo python -", stdin=ATTEMPTS) == "as uid 0\n"
    assert "canary" not in server.run(workspace, "sudo cat secret")["stdout"]
    assert os.listxattr(project / "program") == []

    parts = "{opt,opt/roost,lib,usr,etc,run,run/roost,home,home/user,var,proc,workspace}"
    moving = f"for p in ~/.rootfs {{,~/.rootfs}}/{parts}; do sudo mv -T $p $p.x; done"
    assert server.run(workspace, moving)["stderr"].count("Device or resource busy") == 25


def test_new_top_level_files_are_kept_and_counted(server, create):
    workspace = create(root=True, limits={"disk_mb": 4})
    assert server.put(workspace, "/app/a", b"1").get("warning") is None
    assert "will not be kept" in server.put(workspace, "/dev/shm/a", b"")["warning"]
    server.sh(
        workspace,
        "sudo mkdir /opt/app && echo 2 | sudo tee /opt/app/b /root/c /code/d && "
        "echo 'cat /app/a /opt/app/b /root/c /code/d' > s && sudo install s /usr/local/bin/show",
    )
    fork = server.call("POST", f"/workspaces/{workspace}/fork")["id"]
    assert server.sh(fork, "show && rm -r /app") == "12\n2\n2\n"
    server.call("DELETE", f"/workspaces/{fork}")
    server.evict(workspace)
    assert server.sh(workspace, "show") == "12\n2\n2\n"

    too_much = server.api.put(f"/sandboxes/{workspace}/files", params={"path": "/b"}, content=b"x" * 2**22)
    error_of(too_much, 507, "no_space")
    server.run(workspace, "for n in 1 2; do head -c 3M /dev/zero > /app/$n; done")
    refused = server.run(workspace, "sudo touch /app/more /proc/self/root/app/more")
    assert refused["stderr"].count("cannot touch") == 2
    server.sh(workspace, "sudo rm /app/1")


def test_what_a_sandbox_plants_steers_no_mount(server, create):
    outside, workspace = server.folder(), create()
    server.sh(
        workspace,
        f"mkdir -p ~/.rootfs/lib && cd ~/.rootfs && touch lib/mine etc && ln -s {outside} opt && "
        f"ln -s /oldroot{outside} run && ln -s /workspace usr && ln -s /workspace home && chmod 0 .",
    )
    server.change(workspace, root=True)
    assert server.sh(workspace, "sudo whoami; ls /workspace; ls /lib.displaced-*") == "root\nmine\n"
    assert list(outside.iterdir()) == []

    mount = {"type": "private", "path": "~/.rootfs/usr"}
    assert "the setting root" in server.refusal(settings={"root": True, "mounts": [mount]}).text
