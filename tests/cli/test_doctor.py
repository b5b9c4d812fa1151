import json
import shlex

import pytest


def test_it_needs_no_server_and_reports_the_model(alone):
    report = alone.out("doctor", env={"ROOST_MODEL": "anthropic:some-model"})
    assert "backend bubblewrap (the default): usable" in report
    assert "anthropic:some-model" in report
    assert alone.data.last_server() is None


@pytest.mark.slow
def test_it_fails_with_a_fix_when_the_default_backend_cannot_run(alone):
    status, report, _ = alone.run("doctor", env={"PATH": str(alone.cwd)})
    assert status == 1
    assert "backend bubblewrap (the default): cannot run" in report
    assert "fix: " in report
    assert "set ROOST_MODEL" in report


def test_with_roost_url_it_reports_on_that_server(alone, server):
    remote = {"ROOST_URL": server.url, "ROOST_TOKEN": server.token, "ROOST_MODEL": "openai:not-the-servers"}
    assert json.loads(alone.out("doctor", "--json", env=remote)) == server.call("GET", "/system?examine=1")


def test_a_workspaces_report_has_its_user_mounts_limits_and_tools(roost, create):
    workspace = create(read_only=["src"], limits={"disk_mb": 77})
    rows = [line.split() for line in roost.out("doctor", workspace).splitlines()]
    assert ["cwd", "/workspace"] in rows
    assert ["/workspace/src", "no", "yes"] in [row[:3] for row in rows]
    assert ["disk_mb", "77", "0.0", "yes"] in rows
    assert {"user", "root", "python", "node", "uv"} <= {row[0] for row in rows if row}
    assert roost.json("doctor", workspace)["limits"]["disk_mb"] == 77


def test_its_suggestions_for_an_attached_project_work_as_printed(roost, server, create, tmp_path):
    project, compiler = tmp_path / "project", tmp_path / "sdk 1/bin/zig"
    (project / ".venv").mkdir(parents=True)
    (project / "build.zig").touch()
    compiler.parent.mkdir(parents=True)
    compiler.write_text("#!/bin/sh\necho compiled\n")
    compiler.chmod(0o755)
    workspace, env = create(attach=project), {"PATH": f"{compiler.parent}:{roost.env['PATH']}"}

    env["ROOST_URL"] = server.url  # as after `roost env`

    installs, toolchains = roost.json("doctor", workspace, env=env)["suggestions"]
    assert ".venv" in installs["detail"]
    roost.out(*shlex.split(toolchains["fix"].partition("then: roost ")[2]))

    assert server.sh(workspace, "touch .venv/mine; zig") == "compiled\n"
    assert list((project / ".venv").iterdir()) == []
    assert roost.json("doctor", workspace, env=env)["suggestions"] == []


def test_it_reports_the_running_servers_model_and_not_the_callers(roost):
    assert roost.json("doctor", env={"ROOST_MODEL": "openai:not-the-servers"})["model"] is None
