import json


def test_it_needs_no_server_and_reports_the_model(alone):
    report = alone.out("doctor", env={"ROOST_MODEL": "anthropic:some-model"})
    assert "backend bubblewrap (the default): usable" in report
    assert "anthropic:some-model" in report
    assert alone.data.last_server() is None


def test_it_fails_with_a_fix_when_the_default_backend_cannot_run(alone):
    status, report, _ = alone.run("doctor", env={"PATH": str(alone.cwd)})
    assert status == 1
    assert "backend bubblewrap (the default): cannot run" in report
    assert "fix: " in report
    assert "set ROOST_MODEL" in report


def test_with_roost_url_it_reports_on_that_server(alone, server):
    remote = {"ROOST_URL": server.url, "ROOST_TOKEN": server.token, "ROOST_MODEL": "openai:not-the-servers"}
    assert json.loads(alone.out("doctor", "--json", env=remote)) == server.api.get("/system").json()
