def test_a_sandbox_is_a_workspace_until_it_is_killed(server, sbx):
    assert server.call("GET", f"/workspaces/{sbx.sandbox_id}")["expires_at"]
    assert sbx.pause()
    sbx.connect()
    assert sbx.kill()
    assert server.api.get(f"/workspaces/{sbx.sandbox_id}").status_code == 404
