import zipfile

import pytest
from playwright.sync_api import expect

from tests.support.model import call


def test_a_person_looks_back_restores_and_takes_copies(server, workspace, console, sh, tmp_path):
    page = console.tab(workspace, "history")
    console.sees("No file differs")
    console.look("history-empty")
    sh("echo one > notes; echo data > table")
    console.click("New snapshot")
    console.fill("Name", "before")
    console.confirm("Create")
    expect(page.get_by_role("heading", name="before")).to_be_visible()

    command = "echo '<b>two</b>' > notes; rm table; touch new"
    server.tool(workspace, "exec", command=command)
    timeline = page.get_by_role("navigation", name="Timeline")
    timeline.get_by_role("link", name="3 changes").click()
    expect(page.get_by_role("row", name=command)).to_contain_text("table")
    console.sees("+<b>two</b>")
    console.look("history")
    timeline.get_by_role("link", name="before").click()
    page.get_by_label("Compared with").select_option("now")
    page.reload()
    console.sees("-data")

    console.click("Export")
    page.get_by_label("Format").select_option("zip")
    with page.expect_download() as download:
        console.confirm("Download")
    download.value.save_as(archive := tmp_path / "before.zip")
    assert zipfile.ZipFile(archive).read("notes") == b"one\n"

    console.click("Restore")
    console.sees("1 added, 1 modified, 1 deleted")
    console.dialog.get_by_label("notes").uncheck()
    console.look("history-restore")
    console.confirm("Restore")
    console.sees("Restored: 1 added, 0 modified, 1 deleted")
    assert sh("ls; cat notes") == "notes\ntable\n<b>two</b>\n"

    sh("touch extra")
    page.locator("input[type=file]").set_input_files(archive)
    console.sees("0 added, 1 modified, 0 deleted", console.dialog)
    page.get_by_label("The present files").select_option("replace")
    console.sees("0 added, 1 modified, 1 deleted", console.dialog)
    console.look("history-import")
    console.confirm("Import")
    console.sees("Imported:")
    assert sh("ls; cat notes; touch later") == "notes\ntable\none\n"

    console.click("Fork")
    console.fill("Name", fork := f"fork-{workspace}")
    console.confirm("Create")
    expect(page.get_by_role("heading", name=fork)).to_be_visible()
    assert server.sh(fork, "ls") == "notes\ntable\n"

    console.tab(workspace, "history/before")
    server.call("DELETE", f"/workspaces/{fork}")
    console.click("Delete before")
    console.confirm("Delete")
    expect(timeline.get_by_role("link", name="before")).to_have_count(0)
    assert "before" not in [each["name"] for each in server.snapshots(workspace)]
    console.click("Versions", "link")
    expect(page.get_by_role("row").nth(1)).to_contain_text("import")
    console.look("history-versions")


@pytest.mark.slow
def test_a_restore_deletes_from_an_attached_folder_only_with_consent(server, create, console, tmp_path):
    workspace = create(attach=tmp_path)
    server.snapshot(workspace, "empty")
    (tmp_path / "mine").write_text("precious")
    page = console.tab(workspace, "history/empty")
    console.click("Restore")
    console.confirm("Restore")
    expect(consent := page.get_by_label(f"Delete 1 file from {tmp_path}")).to_be_focused()
    assert (tmp_path / "mine").exists()
    consent.check()
    console.confirm("Restore")
    console.sees("Restored:")
    assert not (tmp_path / "mine").exists()


@pytest.mark.slow
def test_a_runs_artifacts_are_chosen_downloaded_and_deleted(chat, model, console_for):
    console = console_for(chat.server)
    page = console.tab(chat.workspace, "history/artifacts")
    console.sees("No artifact has been kept")
    console.click("Patterns")
    console.fill("Patterns", "*.pdf\n my reports/ \n")
    console.confirm("Save")
    console.sees("*.pdf · my reports/")
    model.script(call("write", path="my reports/a.txt", content="done"), "Done.")
    chat.wait(chat.send("report"))
    with page.expect_download() as download:
        console.click("Download my reports/a.txt")
    assert (download.value.suggested_filename, download.value.path().read_text()) == ("a.txt", "done")
    console.look("history-artifacts")
    console.click("Delete my reports/a.txt")
    console.confirm("Delete")
    console.sees("No artifact has been kept")
    assert chat.server.call("GET", f"/workspaces/{chat.workspace}/artifacts")["items"] == []
