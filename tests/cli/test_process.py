import pytest

from tests.support.waiting import wait_for


def test_a_background_command_is_listed_fed_read_and_awaited(roost, workspace):
    process = roost.out("exec", workspace, "--background", "--", "echo begun; sort; exit 4").strip()
    assert f"{process}  running" in roost.out("process", "list", workspace)
    wait_for(lambda: roost.out("process", "output", workspace, process) == "begun\n")
    roost.out("process", "input", workspace, process, "--close", input=b"b\na\n")
    assert roost.run("process", "wait", workspace, process)[:2] == (4, "")
    assert roost.run("process", "output", workspace, process, "-f")[:2] == (4, "begun\na\nb\n")


@pytest.mark.slow
def test_it_can_be_killed(roost, workspace):
    process = roost.out("exec", workspace, "-b", "--", "sleep 600").strip()
    roost.out("process", "kill", workspace, process)
    assert [each["running"] for each in roost.json("process", "list", workspace)] == [False]
    assert "p404" in roost.complaint("process", "kill", workspace, "p404")


def test_a_port_is_listed_with_its_url(roost, workspace):
    roost.out("exec", workspace, "-b", "--", "python -m http.server 8000")
    [port] = wait_for(lambda: roost.json("ports", workspace))
    assert port["url"].startswith(f"http://8000-{workspace}.localhost:")
    assert "http.server" in roost.out("ports", workspace)
    assert roost.out("ports", workspace, "3000").startswith("http://3000-")
