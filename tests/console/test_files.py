import codecs
import io

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.waiting import wait_for

DROP = """([target, name]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File(["dropped"], name));
    target.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


@pytest.fixture
def files(console, workspace):
    console.editor = console.page.get_by_role("textbox", name="Editor")
    console.row = lambda name: console.page.get_by_role("treeitem", name=name, exact=True)
    return console


def append(files, text):
    files.editor.press("Control+End")
    files.page.keyboard.type(text)


def test_an_edit_is_saved_follows_the_disk_and_never_overwrites_unasked(files, workspace, sh, get):
    sh("mkdir src && printf 'def main():\\n    return 1  # one\\n' > src/app.py && touch README.md")
    page = files.tab(workspace, "files")
    files.click("src", "treeitem")
    files.click("app.py", "treeitem")
    append(files, "x = 2")
    files.click("Chat", "link")
    page.go_back()
    files.sees("Not saved")
    files.editor.press("Control+s")
    files.misses("Not saved")
    assert get("src/app.py").endswith(b"# one\nx = 2")
    files.look("files")

    sh("echo ' + 3' >> src/app.py")
    expect(files.editor).to_contain_text("x = 2 + 3")
    append(files, "mine")
    sh("echo theirs >> src/app.py")
    files.sees("Someone else has changed this file")
    expect(page.get_by_role("button", name="Save")).to_be_disabled()
    files.look("files-conflict")
    files.click("Compare")
    files.sees("-theirs", files.dialog)
    page.keyboard.press("Escape")
    files.click("Overwrite")
    files.confirm("Overwrite")
    files.misses("Not saved")
    assert get("src/app.py").endswith(b"3\nmine")

    # A change that the page has not heard of yet is caught by the server.
    page.route("**/files/stat?*", lambda route: None)
    append(files, "!")
    sh("echo unseen > src/app.py")
    files.expect_error("status of 412")
    files.click("Save")
    expect(page.get_by_role("alert")).to_contain_text("has changed")
    assert get("src/app.py") == b"unseen\n"
    page.unroute_all(behavior="ignoreErrors")


@pytest.mark.slow
def test_files_keep_the_form_in_which_people_saved_them(files, workspace, put, get):
    forms = {
        "windows.txt": (codecs.BOM_UTF8 + "é\r\nb\r\n".encode(), b"c\r\nd"),
        "mixed.txt": (b"a\r\nb\rc\n", b"c\nd"),
    }
    others = {"gbk.txt": "你好，世界".encode("gbk"), "wide.txt": "你好，世界".encode("utf-16")}
    for name, content in [*others.items(), *((name, form[0]) for name, form in forms.items())]:
        put(name, content)
    files.tab(workspace, "files")
    for name, (content, added) in forms.items():
        files.click(name, "treeitem")
        files.sees(name, files.page.locator(".toolbar code").locator(".."))
        append(files, "c\nd")
        files.click("Save")
        files.misses("Not saved")
        assert get(name) == content + added
    for name, encoding in zip(others, ("GB18030", "UTF-16LE"), strict=True):
        files.click(name, "treeitem")
        files.sees(f"shown as {encoding}")
        expect(files.editor).to_have_text("你好，世界")


@pytest.mark.slow
def test_files_are_made_uploaded_previewed_downloaded_renamed_and_deleted(files, workspace, sh, put):
    page = files.tab(workspace, "files")
    files.sees("This folder is empty")
    files.click("New folder")
    files.fill("Name", "a&b #1")
    files.confirm("Create")
    page.evaluate(DROP, [files.row("a&b #1").element_handle(), "<b>中.txt"])
    files.click("<b>中.txt", "treeitem")
    expect(files.editor).to_have_text("dropped")
    with page.expect_download() as download:
        files.click("Download")
    assert download.value.path().read_text() == "dropped"

    sh("echo precious > 'a&b #1/<b>中.txt'")
    files.expect_error("status of 412")
    page.evaluate(DROP, [files.editor.element_handle(), "<b>中.txt"])
    files.confirm("Cancel")
    files.sees("Uploaded 0 files")
    expect(files.editor).to_have_text("precious")

    files.expect_error("status of 404")  # what is open is looked at again as it goes
    files.click("Rename")
    files.fill("Path", "moved.txt")
    files.confirm("Rename")
    expect(files.row("moved.txt")).to_have_attribute("aria-selected", "true")
    files.click("Delete")
    files.confirm("Delete")
    expect(files.row("moved.txt")).to_have_count(0)
    assert sh("find . -type f") == ""

    Image.new("RGB", (400, 240), "teal").save(png := io.BytesIO(), "png")
    put("plot.PNG", png.getvalue())
    put("page.html", b"<script>document.title = 'run'</script>")
    put("trap.svg", b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="alert(1)"/>')
    files.click("page.html", "treeitem")
    expect(files.editor).to_contain_text("<script>")
    files.click("trap.svg", "treeitem")
    assert page.get_by_role("img", name="trap.svg").get_attribute("src").startswith("data:")
    files.click("plot.PNG", "treeitem")
    expect(page.get_by_role("img", name="plot.PNG")).to_have_js_property("naturalWidth", 400)
    files.look("files-image")


@pytest.mark.slow
def test_ten_thousand_files_are_walked_by_keyboard_and_a_stop_is_not_undone(files, server, workspace, sh):
    sh("mkdir many && cd many && seq 10000 | xargs touch && echo last > 10000")
    page = files.tab(workspace, "files")
    page.get_by_role("tree").press("ArrowDown")
    page.keyboard.press("ArrowRight")
    expect(files.row("2")).to_have_attribute("aria-setsize", "10000")
    page.keyboard.press("End")
    page.keyboard.press("Enter")
    expect(files.editor).to_have_text("last")
    expect(files.row("10000")).to_be_in_viewport()
    assert page.get_by_role("treeitem").count() < 60

    append(files, "kept")
    files.expect_error("status of (409|503)")  # a reading may be under way
    server.call("POST", f"/sandboxes/{workspace}/stop")
    files.sees("The sandbox is not running")
    assert len(server.events(workspace, "sandbox.started")) == 1
    files.click("Start")
    expect(files.editor).to_contain_text("kept")
    wait_for(lambda: server.status(workspace)["state"] == "active")


@pytest.mark.slow
def test_edits_outlast_a_slow_save_and_their_files_deletion(files, workspace, sh, get):
    sh("printf 1 > a.txt && printf other > b.txt")
    page = files.tab(workspace, "files?path=/workspace/a.txt")
    held = []
    page.route("**/files?*", lambda it: held.append(it) if it.request.method == "PUT" else it.continue_())
    append(files, "2")
    with page.expect_request(lambda request: request.method == "PUT"):
        page.keyboard.press("Control+s")
    append(files, "3")
    page.keyboard.press("Control+s")
    append(files, "4")
    for _ in range(2):
        wait_for(lambda: page.evaluate("true") and held)  # Playwright hears only while it is called
        held.pop(0).continue_()
    files.misses("Not saved")
    assert get("a.txt") == b"1234"
    page.unroute_all()

    append(files, "5")
    files.click("b.txt", "treeitem")
    expect(files.editor).to_have_text("other")
    sh("rm a.txt")
    expect(files.row("a.txt")).to_have_count(0)
    files.look("files-unsaved")
    files.expect_error("status of 404")
    files.click("a.txt", "link")
    files.click("Overwrite")
    files.confirm("Overwrite")
    files.misses("Not saved")
    assert get("a.txt") == b"12345"


def test_a_dropped_folder_arrives_but_for_what_is_refused(files, workspace, sh, tmp_path):
    (tmp_path / "top/empty").mkdir(parents=True)
    for name in ("a", "blocked", "z"):
        (tmp_path / "top" / name).write_text(name)
    (tmp_path / "last").write_text("last")
    sh("mkdir -p top/blocked && printf old > top/a")
    page = files.tab(workspace, "files")
    files.sees("Choose a file")
    files.expect_error("status of 4")
    data = {"items": [], "files": [str(tmp_path / "top"), str(tmp_path / "last")], "dragOperationsMask": 1}
    mouse = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        mouse.send("Input.dispatchDragEvent", {"type": step, "x": 900, "y": 400, "data": data})
    files.confirm("Replace")
    files.sees("1 was not uploaded: top/blocked")
    assert sh("cat top/a top/z last && ls -d top/empty") == "azlasttop/empty\n"


@pytest.mark.slow
def test_more_windows_than_a_browser_has_connections_for_all_stay_live(files, server, workspace, sh):
    windows = [files.tab(workspace, "files")]
    for _ in range(3):
        windows.append(files.page.context.new_page())
        windows[-1].goto(f"{server.url}/console/workspaces/{workspace}/files")
        files.sees("This folder is empty", windows[-1])
    sh("touch news")
    for each in windows:
        files.sees("news", each)
