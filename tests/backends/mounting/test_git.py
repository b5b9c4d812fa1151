import os
import shutil
import subprocess

import pytest

from tests.support.needs import need_program, need_root
from tests.support.server import clean_environment

IDENTITY = "[user]\nname = Project Owner\nemail = owner@example.com\n"


@pytest.fixture
def git(server):
    """The host's git, as the server's user."""
    need_program("git")
    (server.base / ".gitconfig").write_text(IDENTITY)

    def run(folder, *arguments):
        become = {} if server.uid == os.geteuid() else {"user": server.uid, "group": server.uid}
        env = clean_environment(HOME=server.base)
        return subprocess.check_output(["git", *arguments], cwd=folder, env=env, text=True, **become)

    return run


@pytest.fixture
def project(server, git):
    folder = server.folder({"a": "one"})
    for step in ("init -q", "add a", "commit -qm first"):
        git(folder, *step.split())
    return folder


@pytest.mark.parametrize("linked", [False, True], ids=["repository", "worktree"])
def test_git_works_under_the_users_name_and_nothing_is_left_behind(server, create, git, project, linked):
    folder = project
    if linked:
        folder = server.folder()
        git(project, "worktree", "add", "-q", folder)
    workspace = create(folder)
    assert server.sh(workspace, "git status --short; echo two > a; git commit -qam second") == ""
    assert git(folder, "log", "-1", "--format=%s by %an") == "second by Project Owner\n"
    assert git(folder, "status", "--short", "--ignored") == ""


@pytest.mark.parametrize(
    "attempt",
    ["touch .git/hooks/pre-commit", "git config core.pager evil", "mv .git other", "mv .git/hooks .git/old"],
)
def test_what_the_hosts_git_executes_is_read_only_unless_allowed(server, create, git, project, attempt):
    workspace = create(project)
    server.sh(workspace, "true")
    git(project, "config", "core.abbrev", "9")  # which replaces the file
    assert server.run(workspace, attempt)["exit_code"] != 0
    server.change(workspace, protect_git=False)
    server.sh(workspace, attempt)


@pytest.mark.parametrize("linked", [False, True], ids=["repository", "worktree"])
def test_that_holds_for_submodules_at_any_depth_and_within_others(server, create, git, project, linked):
    def submodule(folder, *arguments):
        git(folder, "-c", "protocol.file.allow=always", "submodule", "-q", *arguments)

    middle, top = server.folder(), server.folder()
    for parent, child, place in ((middle, project, "inner"), (top, middle, "a/b/logs")):
        git(parent, "init", "-q")
        submodule(parent, "add", child, place)
        git(parent, "commit", "-qm", place)
    if linked:
        git(top, "worktree", "add", "-q", top := server.folder())
    submodule(top, "update", "--init", "--recursive")
    git(top / "a/b/logs/inner", "sparse-checkout", "init")  # which brings a config.worktree
    workspace = create(top)
    server.sh(workspace, "touch $(git rev-parse --git-dir)/modules/{,a/,a/b/}config")  # decoys
    server.call("POST", f"/sandboxes/{workspace}/stop")
    outer = "$(git rev-parse --git-dir)/modules/a/b/logs"
    for each in (outer, f"{outer}/modules/inner"):
        server.sh(workspace, f"test -f {each}/config && test -d {each}/hooks && touch {each}/objects/new")
        assert server.sh(workspace, f"find {each}/config* {each}/hooks -writable") == ""
    server.sh(workspace, f"test -f {outer}/modules/inner/config.worktree")
    if not linked:
        server.sh(workspace, "cd a/b/logs/inner; touch new; git add new; git commit -qm new")


def test_too_many_submodules_to_protect_are_refused_and_not_left_open(server, create, project):
    workspace = create(project)
    server.change(workspace, protect_git=False)
    server.sh(workspace, "mkdir -p .git/modules/{1..501}; touch .git/modules/{1..501}/config")
    server.call("POST", f"/sandboxes/{workspace}/stop")
    server.change(workspace, protect_git=True)
    assert "over 500" in server.api.post(f"/sandboxes/{workspace}/start").json()["error"]["message"]
    shutil.rmtree(project / ".git/modules/501")
    assert server.sh(workspace, "find .git/modules -name config -writable") == ""


def test_a_root_server_works_in_another_users_folder_as_that_user(site):
    need_root()
    server = site("bubblewrap")
    folder = server.folder()
    os.chown(folder, 61998, 61998)
    workspace = server.create(attach=str(folder))
    server.sh(workspace, "touch made")
    server.api.delete(f"/workspaces/{workspace}")
    assert {path.stat().st_uid for path in (folder, folder / "made")} == {61998}
