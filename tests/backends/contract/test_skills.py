import pytest

from tests.support.skills import install, remove_all, skill

pytestmark = pytest.mark.fresh


@pytest.fixture
def shelf(server, workspace):
    install(server, skill("greet", at="greet/") | skill("other", at="other/"))
    yield server.status(workspace)["paths"]["skills"]
    remove_all(server)


def test_the_folder_follows_what_is_bound_and_installed_without_a_restart(server, workspace, shelf, sh):
    assert sh(f"cd {shelf}; ls -A") == ""
    sleeper = server.run(workspace, "sleep 600", background=True)
    server.change(workspace, extensions={"skills": ["greet"]})
    assert sh(f"cd {shelf}; ls -A; {shelf}/greet/scripts/greet") == "greet\nhello world\n"

    install(server, skill("greet", whom="again"))
    server.change(workspace, extensions={"skills": "all"})
    assert sh(f"cd {shelf}; ls -A; {shelf}/greet/scripts/greet") == "greet\nother\nhello again\n"

    server.call("DELETE", "/skills/other")
    assert sh(f"cd {shelf}; ls -A") == "greet\n"
    server.change(workspace, extensions={"skills": []})
    assert sh(f"cd {shelf}; ls -A") == ""
    assert server.is_running(workspace, sleeper)


def test_a_bound_skill_is_there_from_the_start_read_only_and_in_no_snapshot(
    server, workspace, shelf, sh, run
):
    server.change(workspace, extensions={"skills": ["greet"]})
    activated = server.tool(workspace, "activate", name="greet")["data"]
    assert (activated["folder"], activated["files"]) == (f"{shelf}/greet", ["scripts/greet", "whom"])
    assert server.get(workspace, f"{shelf}/greet/whom") == b"world"

    if server.status(workspace)["enforced"]["filesystem"] and "read-only mounts" not in server.lacks:
        for change in ("echo x > greet/whom", "chmod 777 greet", "rm -r greet", "mkdir more"):
            assert "Read-only" in run(f"cd {shelf}; {change}")["stderr"]
    else:
        assert sh(f"find {shelf}/greet -perm -200") == ""
    assert server.snapshot(workspace)["entries"] == 0
    assert sh("find . ~ -name '*greet*'") == ""

    server.evict(workspace)
    assert sh(f"{shelf}/greet/scripts/greet") == "hello world\n"
