def test_a_failed_setup_shows_its_output_as_lines(roost):
    status, _, stderr = roost.run("runtime", "create", "failing", "--setup", "echo one; echo two; false")
    assert status == 1
    assert stderr.startswith("roost: | one\nroost: | two\nroost: the setup command exited with 1")


def test_a_label_changes_many_and_one_refusal_holds_back_no_other(roost, server, tmp_path):
    labels = {"batch": tmp_path.name}
    attached, plain = server.create(labels=labels, attach=str(tmp_path)), server.create(labels=labels)
    mounts = f'mounts=[{{"type": "host", "source": "{tmp_path}", "path": "/mnt"}}]'
    status, stdout, stderr = roost.run("ws", "set", "-l", f"batch={tmp_path.name}", mounts)
    assert (status, stdout) == (1, "changed 1 of 2 workspaces\n")
    assert server.call("GET", f"/workspaces/{attached}")["name"] in stderr
    assert server.call("GET", f"/workspaces/{plain}")["settings"]["mounts"]
