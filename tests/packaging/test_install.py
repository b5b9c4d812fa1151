"""Roost does its main job when installed as users install it, with no checkout in reach."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.support.model import ScriptedModel, call
from tests.support.needs import need, need_program

CHECKOUT = Path(__file__).parents[2]
BUILT = "src/roost/api/console/built"
INSTALL = ["pip", "install", "--constraints", CHECKOUT / "requirements.txt"]

pytestmark = pytest.mark.timeout(420)  # a test may wait for the console's build


def succeed(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def install(package, folder, *options):
    """The `roost` command of a new environment in `folder`."""
    succeed(find_uv_bin(), "venv", "--python", sys.executable, "venv", cwd=folder)
    succeed(find_uv_bin(), *INSTALL, *options, "--python", "venv", package, cwd=folder)
    return [folder / "venv/bin/roost"]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The work tree as it is now, committed to a repository of its own. The console lies in it, built."""
    git = need_program("git")
    need((CHECKOUT / ".git").exists(), "a git checkout")
    copy = tmp_path_factory.mktemp("repository")
    listed = succeed(git, "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT)
    for name in listed.split("\0"):
        if (CHECKOUT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, copy / name)
    succeed(git, "init", cwd=copy)
    succeed(git, "add", ".", cwd=copy)
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    succeed(git, *identity, "commit", "--no-gpg-sign", "--no-verify", "-m", "Everything", cwd=copy)
    if (CHECKOUT / BUILT).exists():
        shutil.copytree(CHECKOUT / BUILT, copy / BUILT, copy_function=shutil.copy)
    return copy


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """Built from the source distribution, so a file that either leaves out is missed."""
    built = tmp_path_factory.mktemp("dist")
    succeed(find_uv_bin(), "build", "--python", sys.executable, "--out-dir", built, cwd=repository)
    [wheel] = built.glob("*.whl")
    return wheel


@pytest.fixture(autouse=True)
def _sandbox_programs():
    for program in ("bwrap", "rg", "node"):
        need_program(program)


def check_main_job(server):
    workspace = server.create()

    assert server.sh(workspace, "python -c 'print(6 * 7)'; node -p '6 * 7'") == "42\n42\n"
    assert server.sh(workspace, "pip --version").startswith("pip ")
    assert server.sh(workspace, "uv --version").startswith("uv ")

    assert server.tool(workspace, "write", path="nest.txt", content="three eggs\n")["ok"]
    assert server.sh(workspace, "cat /workspace/nest.txt") == "three eggs\n"
    assert "three eggs" in server.tool(workspace, "grep", pattern="eggs")["text"]
    assert "Traceback" not in server.log


def test_from_a_wheel(wheel, tmp_path, start_server):
    roost = install(wheel, tmp_path)
    with ScriptedModel() as model:
        model.script(call("write", path="by-the-agent", content=""), "Done.")
        server = start_server(program=roost, **model.environment())
        check_main_job(server)
        assert "/console/assets/" in server.api.get(f"{server.url}/console/").text
        (tmp_path / "project").mkdir()
        command = [*roost, "run", "Write", "--attach", "project"]
        assert subprocess.check_output(command, env=server.env, cwd=tmp_path, text=True) == "Done.\n"
    assert (tmp_path / "project/by-the-agent").exists()


def test_the_wheel_has_the_files_of_the_shipped_plugins(repository, wheel):
    source = repository / "src"
    files = filter(Path.is_file, (source / "roost/extensions/plugins/shipped").rglob("*"))
    with zipfile.ZipFile(wheel) as archive:
        assert set() < {str(each.relative_to(source)) for each in files} <= set(archive.namelist())


def test_the_wheel_has_the_built_console_with_the_notices_of_what_it_bundles(repository, wheel):
    with zipfile.ZipFile(wheel) as archive:
        assert b"/console/assets/" in archive.read("roost/api/console/built/index.html")
        notices = archive.read("roost/api/console/built/assets/notices.txt").decode()
    bundled = json.loads((repository / "console/package.json").read_text())["dependencies"]
    assert [name for name in bundled if f"Name: {name}\n" not in notices] == []
    assert "Mozilla Public License Version 2.0" in notices


@pytest.mark.slow
def test_a_console_whose_sources_have_changed_is_built_anew(repository, tmp_path):
    page = shutil.copytree(repository, tmp_path / "changed") / "console/index.html"
    page.write_text(page.read_text().replace("<title>", "<title>Changed "))
    succeed(find_uv_bin(), "build", "--python", sys.executable, "--out-dir", tmp_path, cwd=page.parents[1])
    with zipfile.ZipFile(*tmp_path.glob("*.whl")) as archive:
        assert b"<title>Changed " in archive.read("roost/api/console/built/index.html")


@pytest.mark.slow
def test_from_a_git_url_on_a_machine_without_node(repository, tmp_path, start_server, monkeypatch):
    (programs := tmp_path / "bin").mkdir()
    for name in ("git", "basename", "sed", "uname"):
        (programs / name).symlink_to(need_program(name))
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(programs))
        roost = install(f"git+{repository.as_uri()}", tmp_path)
    check_main_job(server := start_server(program=roost))
    assert "Install Node.js" in server.api.get(f"{server.url}/console/").text


@pytest.mark.slow
def test_under_a_home_that_only_its_owner_can_read(wheel, tmp_path, start_server):
    roost = install(wheel, tmp_path, "--link-mode=copy")  # chmod would reach through a link into uv's cache
    succeed("chmod", "-R", "go=", ".", cwd=tmp_path)
    check_main_job(start_server(program=roost, HOME=tmp_path))
