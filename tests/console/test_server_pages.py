import json
import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support import skills
from tests.support.cluster import Cluster
from tests.support.computers import Machine
from tests.support.needs import need_program
from tests.support.origins import Website
from tests.support.waiting import wait_for


@pytest.fixture
def console(console_for, outpost):
    return console_for(outpost)


def archive(files):
    return {"name": "files.zip", "mimeType": "application/zip", "buffer": skills.zipped(files)}


def names(server, route):
    return [each["name"] for each in server.call("GET", route)["items"]]


def test_runtimes_are_made_used_and_deleted(console, outpost):
    page = console.open("runtimes")
    console.click("New runtime")
    console.fill("Name", "packed")
    console.fill("Description", "模板 <b>é</b>")
    page.get_by_label("Files from").select_option("archive")
    page.get_by_label("Archive", exact=True).set_input_files(archive({"a.txt": "packed\n"}))
    page.get_by_text("More options").click()
    console.fill("Setup command", "echo $WHO > b.txt")
    console.fill("Settings", "{env")
    console.confirm("Create")
    console.sees("Settings is not JSON")
    console.fill("Settings", json.dumps({"env": {"WHO": "世界"}}, ensure_ascii=False))
    console.look("new-runtime")
    console.submit("Create")
    console.sees("模板 <b>é</b>")
    console.look("runtimes")

    console.click("packed", "link")
    console.sees("echo $WHO > b.txt")
    console.look("runtime")
    console.click("New workspace")
    console.fill("Name", "unpacked")
    console.confirm("Create")
    expect(page.get_by_role("heading", name="unpacked")).to_be_visible()
    assert outpost.sh("unpacked", "cat a.txt b.txt; echo more > c.txt") == "packed\n世界\n"

    console.click("Runtimes", "link")
    console.click("New runtime")
    console.fill("Name", "copied")
    console.dialog.get_by_label("Workspace", exact=True).select_option(label="unpacked")
    console.submit("Create")
    assert outpost.sh(outpost.create(runtime="copied"), "cat c.txt") == "more\n"
    console.click("Delete packed")
    console.confirm("Delete")
    expect(page.get_by_role("link", name="packed")).to_have_count(0)
    assert "packed" not in names(outpost, "/runtimes")
    console.open("runtimes/packed")
    console.sees("There is no packed")


@pytest.mark.slow
def test_a_skill_is_uploaded_cloned_taken_back_and_deleted(console, outpost, tmp_path):
    need_program("git")
    page = console.open("skills")
    page.locator("input[type=file]").set_input_files(archive(skills.skill("Hail Them", at="hail/")))
    console.sees("Installed hail-them.")
    console.sees("hail/SKILL.md: ")
    console.look("skills")

    skills.written(tmp_path, skills.skill("hail-them", "Hails anew", at="all/hail-them/"))
    script = (
        "git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm a; git update-server-info"
    )
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True)
    with Website(tmp_path) as site:
        console.click("Clone from git")
        console.fill("Repository", f"{site.url}/.git")
        console.fill("Folder in it", "all")
        console.submit("Install")
    console.click("hail-them", "link")
    expect(page.get_by_role("row", name=site.url)).to_contain_text("Current version")
    console.look("skill")
    console.click("Use v1")
    console.sees("Use v2")
    assert outpost.call("GET", "/skills/hail-them")["version"] == 1
    console.click("Delete")
    console.confirm("Delete")
    expect(page).to_have_url(re.compile("/skills/?$"))
    assert "hail-them" not in names(outpost, "/skills")


@pytest.mark.slow
def test_mcp_servers_are_added_edited_and_deleted(console, outpost):
    def definition(name):
        return outpost.call("GET", f"/mcp-servers/{name}")["definition"]

    page = console.open("mcp-servers")
    console.sees("No MCP servers yet")
    console.look("mcp-servers-empty")
    odd = {"command": "sh", "args": ["-c", "one\ntwo", ""], "env": {"A": "1"}, "include": [], "timeout_s": 9}
    before = outpost.call("PUT", "/mcp-servers/odd", json=odd)["definition"]
    console.click("Add a server")
    console.fill("Name", "odd")
    page.get_by_label("Kind").select_option("http")
    console.fill("URL", "https://tracker.test/mcp")
    console.confirm("Save")
    console.sees("There is already a server called odd.")
    console.fill("Name", "tracker")
    console.click("Add a header")
    headers = page.get_by_role("group", name="Headers")
    console.fill("Name", "X-Team", headers)
    console.fill("Value", "web", headers)
    console.submit("Save")
    assert (
        definition("tracker").items()
        >= {"url": "https://tracker.test/mcp", "headers": {"X-Team": "web"}}.items()
    )

    console.click("odd", "link")
    console.fill("Description", "An odd one")
    console.look("mcp-server")
    console.submit("Save")
    assert definition("odd") == before | {"description": "An odd one"}
    console.sees("An odd one")
    console.look("mcp-servers")
    for name in ("odd", "tracker"):
        console.click(f"Delete {name}")
        console.confirm("Delete")
    console.sees("No MCP servers yet")
    assert names(outpost, "/mcp-servers") == []


@pytest.mark.slow
def test_a_computer_connects_with_the_command_that_is_shown_once(console, outpost):
    page = console.open("computers")
    console.click("Add a computer")
    console.fill("Name", "laptop")
    console.confirm("Add")
    command = console.dialog.locator("pre").inner_text()
    key, url = re.fullmatch(r"ROOST_COMPUTER_KEY=(\S+) roost connect '(\S+)' --root \.", command).groups()
    assert url == outpost.url
    console.look("computer-key")
    console.submit("Done")
    row = page.get_by_role("row", name="laptop")
    expect(row).to_contain_text("offline")
    assert key not in page.content()

    machine = Machine(url, key, "--read-only").start()
    try:
        expect(row).to_contain_text(f"online{machine.root}Can only be readIn a sandbox")
        console.look("computers")
        console.click("Delete laptop")
        console.confirm("Delete")
        console.sees("No computers yet")
        wait_for(lambda: machine.process.poll() is not None, "the computer to be dropped")
    finally:
        machine.close()


@pytest.mark.slow
def test_a_token_is_made_signs_in_and_is_revoked(console, console_for, outpost):
    workspace = outpost.create(name="lent")
    page = console.open("tokens")
    console.click("New token")
    console.fill("Name", "<b>ci</b>")
    console.confirm("Create")
    console.sees("Choose a workspace")
    page.get_by_role("checkbox", name="lent").check()
    page.get_by_role("checkbox", name="execute").check()
    page.get_by_label("Lifetime").select_option("3600")
    console.look("new-token")
    console.confirm("Create")
    secret = console.dialog.locator("pre").inner_text()
    console.submit("Done")
    row = page.get_by_role("row", name="<b>ci</b>")
    expect(row).to_contain_text(re.compile(r"lentread, execute.*in (\d+ minutes|1 hour)"))
    assert secret not in page.content()
    [made] = [each for each in outpost.call("GET", "/tokens")["items"] if each["name"] == "<b>ci</b>"]
    assert (made["workspaces"], made["permissions"]) == ([workspace], ["read", "execute"])
    console.look("tokens")

    holder = console_for(outpost, token=secret, locale="zh-CN")
    holder.open("tokens")
    holder.sees("此页面需要管理员令牌")
    holder.expect_error("status of 401")
    console.click("Revoke", within=row)
    console.confirm("Revoke")
    expect(row).to_have_count(0)
    assert outpost.api.get("/system", headers={"Authorization": f"Bearer {secret}"}).status_code == 401


def test_a_server_by_itself_has_no_workers_and_shows_its_checks(console, outpost):
    console.open("workers")
    console.sees("it has no workers")
    [backend] = outpost.call("GET", "/system")["backends"]
    console.sees(backend["checks"][0]["detail"], console.card(f"The backend {backend['name']}"))
    console.look("no-workers")
    console.click("Examine every backend")
    expect(console.card("The backend docker")).to_contain_text("failed")


@pytest.mark.slow
def test_a_clusters_worker_is_drained(console_for, postgres, minio, tmp_path):
    cluster = Cluster(tmp_path / "cluster", postgres, minio, servers=1, workers=1).start()
    try:
        console = console_for(cluster)
        row = console.open("workers").get_by_role("row", name="worker0")
        expect(row).to_contain_text("ready")
        console.look("workers")
        console.click("Drain")
        console.sees("No other worker is ready")
        console.confirm("Drain")
        expect(row).to_contain_text("drained")
        assert cluster.call("GET", "/workers/worker0")["state"] == "drained"
        console.page.close()
    finally:
        cluster.close()
