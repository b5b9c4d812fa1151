"""Installing skills on the server."""

import subprocess

import pytest

from roost import GitSource, InvalidRequest, NotFound
from tests.support.needs import need_program
from tests.support.origins import Website
from tests.support.skills import install, skill, written, zipped

FINDER = {"__MACOSX/greet/._SKILL.md": "\0\5", "greet/.DS_Store": "\0", "greet/._whom": "\0\5"}


def test_the_same_files_are_one_version_however_they_come(client, tmp_path):
    folder = written(tmp_path, skill("greet") | {".git/HEAD": "", "scripts/__pycache__/a.pyc": ""})
    assert client.skills.upload(folder).changed == ["greet"]
    for files in (skill("greet"), skill("greet", at="greet/") | FINDER, skill("greet", at="main/skills/hi/")):
        again = client.skills.upload(zipped(files))
        assert (again.changed, again.problems, len(again.skills[0].versions)) == ([], [], 1)


def test_several_are_installed_together_or_not_at_all(client):
    two = skill("a", at="pack/a/") | skill("b", at="pack/b/") | skill("example", at="pack/b/examples/")
    for files, cause in [
        (two | {"pack/c/SKILL.md": "---\nname: c\n---\n"}, "pack/c/SKILL.md:2: it has no description"),
        (two | skill("a", at="twin/", whom="you"), "twin/SKILL.md: pack/a/SKILL.md has the name a too"),
        ({"SKILL.md": "---\ndescription: Nameless\n---\n"}, "needs a name"),
        ({"README.md": ""}, "holds no SKILL.md"),
    ]:
        with pytest.raises(InvalidRequest, match=cause):
            client.skills.upload(zipped(files))
    with pytest.raises(InvalidRequest, match="not an archive"):
        client.skills.upload(b"words")
    with pytest.raises(InvalidRequest, match="only a part of a skill"):
        client.skills.upload("greet/SKILL.md")
    assert list(client.skills.list()) == []
    assert client.skills.upload(zipped(two)).changed == ["a", "b"]


def test_a_skill_with_the_longest_name_can_be_bound(server, create):
    install(server, skill(name := "a" * 64))
    assert server.sh(create(extensions={"skills": [name]}), "ls /opt/skills") == f"{name}\n"


def test_a_link_that_leaves_its_skill_is_warned_of(client, tmp_path):
    written(tmp_path, skill("greet", at="greet/"))
    for link, target in {
        "greet/near": "scripts/../whom",
        "greet/far": "../common",
        "linked": "/gone",
    }.items():
        (tmp_path / link).symlink_to(target)
    assert [each.path for each in client.skills.upload(tmp_path).problems] == ["greet/far", "linked"]


def test_every_version_outlives_a_collection_and_can_be_gone_back_to(server, client, create):
    for whom in ("one", "two", "three"):
        client.skills.upload(zipped(skill("greet", whom=whom)))
    server.collect()
    server.check()
    workspace = create(extensions={"skills": ["greet"]})
    assert client.skills.use("greet", 1).version == 1
    assert server.sh(workspace, "/opt/skills/greet/scripts/greet") == "hello one\n"

    [back] = client.skills.upload(zipped(skill("greet", whom="two"))).skills
    assert (back.version, len(back.versions)) == (2, 3)
    assert server.sh(workspace, "/opt/skills/greet/scripts/greet") == "hello two\n"
    with pytest.raises(NotFound, match="no version 4"):
        client.skills.use("greet", 4)
    with pytest.raises(NotFound, match="did you mean greet"):
        client.skills.delete("gret")


@pytest.mark.slow
def test_after_a_restart_with_the_store_away_a_sandbox_starts_and_gets_its_skill_later(start_server):
    server = start_server()
    install(server, skill("greet", whom="latecomer"))
    workspace = server.create(settings={"extensions": {"skills": "all"}})
    server.stop()
    [pack] = server.data_dir.glob("store/packs/*")
    away = pack.rename(server.data_dir / "away")
    server.start()
    assert server.sh(workspace, "ls /opt/skills") == ""
    assert "missing from the store" in server.tool(workspace, "activate", name="greet")["text"]
    away.rename(pack)
    assert server.tool(workspace, "activate", name="greet")["ok"]
    assert server.sh(workspace, "ls -A /opt/skills; cat /opt/skills/greet/whom") == "greet\nlatecomer"


@pytest.mark.slow
def test_a_repository_is_cloned_at_a_ref_in_a_sandbox_that_leaves_nothing(server, client, tmp_path):
    need_program("git")

    def commit(files):
        script = "git init -q; git add -A; git commit -qm more; git update-server-info; git rev-parse HEAD"
        env = {f"GIT_{who}_{what}": "a" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
        return subprocess.check_output(
            script, shell=True, cwd=written(tmp_path, files), env=env, text=True
        ).strip()

    first = commit(skill("greet", at="skills/greet/") | skill("other", at="skills/other/"))
    last = commit(skill("greet", at="skills/greet/", whom="again"))
    copies = server.copies()
    with Website(tmp_path) as site:
        url, with_login = f"{site.url}/.git", f"http://me:open-sesame@{site.place}/.git"
        [old] = client.skills.install(GitSource(url=with_login, ref=first[:8], path="skills/greet/")).skills
        assert (old.versions[0].url, old.versions[0].commit) == (url, first)
        assert client.skills.install(url).changed == ["greet", "other"]
        assert client.skills.get("greet").versions[1].commit == last
        assert client.skills.upload(tmp_path).changed == []

        for wrong, cause in [
            ({"ref": "absent"}, "cannot clone"),
            ({"path": "absent"}, "has no folder absent"),
        ]:
            with pytest.raises(InvalidRequest, match=cause) as refusal:
                client.skills.install({"url": with_login, **wrong})
            assert "open-sesame" not in str(refusal.value)
        site.pages["/private/info/refs?service=git-upload-pack"] = 401, {"WWW-Authenticate": "Basic"}, b""
        with pytest.raises(InvalidRequest, match="cannot clone") as refusal:
            client.skills.install(f"http://my-token@{site.place}/private")
        assert "my-token" not in str(refusal.value)
    with pytest.raises(InvalidRequest, match="must be an https"):
        client.skills.install(f"file://{tmp_path}")
    assert server.copies() <= copies
    records = [server.log_file, *server.data_dir.glob("roost.db*")]
    assert not [file for file in records if b"open-sesame" in file.read_bytes()]
