"""A machine whose root is not its user, as at E2B and unlike in a second Roost."""

import os
from contextlib import asynccontextmanager

import anyio
import pytest

from roost.backends.base import SandboxPlan, guarantees
from roost.backends.child import spawn
from roost.backends.remote.outpost import Command, Outpost
from roost.config import Config
from roost.sandbox.link import Link, Nothing
from roost.sandbox.sandbox import Sandbox
from roost.schema.commands import Command as Order
from roost.schema.limits import Limits
from roost.schema.settings import Settings
from tests.support.needs import need_program, need_root
from tests.support.sites import ORDINARY_UID

pytestmark = pytest.mark.anyio

ENFORCED = guarantees(True) | dict.fromkeys(Limits.model_fields, False)


class Chroot:
    """Its top level is `folder`, with this machine's /usr."""

    def __init__(self, folder):
        for name, mode in {".": 0o755, "tmp": 0o1777, "etc": 0o755}.items():
            (folder / name).mkdir(exist_ok=True)
            (folder / name).chmod(mode)
        (folder / "etc/passwd").write_text(f"user:x:{ORDINARY_UID}:{ORDINARY_UID}::/:/bin/bash\n")
        for name in ("bin", "lib", "lib64"):
            (folder / name).symlink_to(f"usr/{name}")
        mounts = ["--bind", str(folder), "/", "--ro-bind", "/usr", "/usr", "--proc", "/proc", "--dev", "/dev"]
        self._enter = [need_program("bwrap"), "--unshare-net", *mounts, "--setenv", "PATH", "/usr/bin"]

    def _words(self, script, root):
        become = ["setpriv", f"--reuid={ORDINARY_UID}", f"--regid={ORDINARY_UID}", "--clear-groups"]
        return [*self._enter, *([] if root else become), "bash", "-c", script]

    async def run(self, script, *, root):
        return (await anyio.run_process(self._words(script, root), env={})).stdout.decode()

    @asynccontextmanager
    async def start(self, script, *, root):
        async with spawn(self._words(script, root)) as child:
            yield Command(child.stream, child.last_words)


@asynccontextmanager
async def entered(outpost, **options):
    plan = SandboxPlan("w0", Settings(), None, **options)
    async with outpost.launch(plan, "test", ENFORCED) as launched, anyio.create_task_group() as tasks:
        link = Link(launched.stream)
        tasks.start_soon(link.run)
        await link.call("hello", Nothing, **launched.hello)
        sandbox = Sandbox("w0", link, launched.environment, lambda _: None, tasks)
        yield sandbox
        tasks.cancel_scope.cancel()


async def test_maintenance_ignores_modes_and_leaves_files_to_the_user_who_cannot_change_skills(tmp_path):
    need_root()
    outpost = Outpost(Chroot(tmp_path), Config(data_dir=tmp_path / "unused"), silence_s=60)
    await outpost.prepare()
    async with entered(outpost) as sandbox:
        script = "mkdir -m 0 locked; touch /tmp/t /tmp/.roost/skills/s; grep NoNewPrivs /proc/self/status"
        result = await sandbox.processes.run(Order(command=script))
    assert (result.stdout.split(), "Permission denied" in result.stderr) == (["NoNewPrivs:", "1"], True)

    async with entered(outpost, maintenance=True) as sandbox:
        await sandbox.files.mkdir("locked/made")
    assert (tmp_path / "workspace/locked/made").stat().st_uid == ORDINARY_UID
    assert os.listdir(tmp_path / "tmp") == [".roost"]
    assert await outpost.is_intact()
    (tmp_path / "home/roost").rmdir()
    assert not await outpost.is_intact()
