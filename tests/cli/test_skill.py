from tests.support.skills import skill, written, zipped


def test_a_skill_is_installed_upgraded_taken_back_and_removed(roost, server, tmp_path):
    (archive := tmp_path / "greet.zip").write_bytes(zipped(skill("greet", "Use when: greeting")))
    status, stdout, stderr = roost.run("skill", "install", str(archive))
    assert (status, stdout.split()[-3:]) == (0, ["greet", "1", "installed"])
    assert "warning: SKILL.md:3" in stderr
    folder = written(tmp_path / "greet", skill("greet"))
    assert roost.json("skill", "install", str(folder))["skills"][0]["version"] == 2
    assert "1 (in use)" in roost.out("skill", "use", "greet", "1")
    assert "Use when: greeting" in roost.out("skill", "list")
    assert "No such file" in roost.complaint("skill", "install", str(tmp_path / "absent"))
    roost.out("skill", "delete", "greet", "--yes")
    assert server.call("GET", "/skills")["items"] == []
