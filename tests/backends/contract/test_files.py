import hashlib
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.server import error_of


@pytest.fixture
def files(server, workspace):
    """Calls a file route: `files("GET", "/stat", path="a")`."""

    def call(method, route="", *, headers=None, content=None, json=None, **params):
        url = f"/sandboxes/{workspace}/files{route}"
        return server.api.request(method, url, params=params, headers=headers, content=content, json=json)

    return call


@pytest.mark.parametrize("size", [0, 1, 5 * 2**20 + 1])
@pytest.mark.core
def test_bytes_go_up_and_come_down(put, get, sh, size):
    content = random.Random(size).randbytes(size)
    assert put("a/b.bin", content)["size"] == size
    assert get("a/b.bin") == content
    digest = sh(
        "python -c \"import hashlib; print(hashlib.sha256(open('a/b.bin', 'rb').read()).hexdigest())\""
    )
    assert digest.strip() == hashlib.sha256(content).hexdigest()


@pytest.mark.parametrize("name", ["a b.txt", 'it\'s "x"', "数据.csv", "-rf", "a%2Fb&c=#?", "$(id)", "a\nb"])
def test_an_awkward_name_works_in_every_route(files, put, get, name):
    put(f"{name}/{name}", "x")
    assert get(f"{name}/{name}") == b"x"
    assert [entry["name"] for entry in files("GET", "/list", path=name).json()["items"]] == [name]
    assert files("POST", "/move", json={"source": name, "destination": f"{name}2"}).is_success
    assert files("GET", "/stat", path=f"{name}2/{name}").json()["size"] == 1
    assert files("DELETE", path=f"{name}2", recursive=True).is_success
    assert files("GET", "/list").json()["items"] == []


@pytest.mark.parametrize(
    ("wanted", "status", "content"),
    [
        ("2-4", 206, b"234"),
        ("7-", 206, b"789"),
        ("-2", 206, b"89"),
        ("5-99", 206, b"56789"),
        ("4-2", 200, b"0123456789"),
    ],
)
def test_ranges(files, put, wanted, status, content):
    put("digits", "0123456789")
    response = files("GET", path="digits", headers={"Range": f"bytes={wanted}"})
    assert (response.status_code, response.content) == (status, content)


def test_conditions_guard_against_lost_updates(files, put, get, sh):
    seen = put("a", "one")["etag"]
    assert files("GET", path="a", headers={"If-None-Match": f'"{seen}"'}).status_code == 304
    error_of(files("GET", path="a", headers={"Range": "bytes=3-"}), 416, "range_not_satisfiable")
    error_of(files("PUT", path="a", content="x", headers={"If-None-Match": "*"}), 412, "precondition_failed")
    sh("printf two > a")
    for method in ("PUT", "DELETE", "GET"):
        error_of(files(method, path="a", headers={"If-Match": seen}), 412, "precondition_failed")
    assert get("a") == b"two"


def test_of_simultaneous_guarded_writes_one_wins(files, put):
    guard = {"If-Match": put("a", "0")["etag"]}
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda n: files("PUT", path="a", content=n, headers=guard).status_code, "12345678")
    assert sorted(answers) == [200, *[412] * 7]


def test_simultaneous_appends_all_land_whole(files, get):
    pieces = [bytes([n]) * 300_000 for n in range(10)]
    with ThreadPoolExecutor(10) as pool:
        assert all(
            pool.map(lambda piece: files("PUT", path="log", append=True, content=piece).is_success, pieces)
        )
    log = get("log")
    assert sorted(log[start : start + 300_000] for start in range(0, len(log), 300_000)) == pieces


def test_a_write_that_is_under_way_or_breaks_leaves_the_old_content_and_no_litter(files, put, get, sh):
    def breaking():
        yield b"new" * 1_000_000
        assert get("a") == b"old"
        raise ConnectionAbortedError

    put("a", "old")
    with pytest.raises(ConnectionAbortedError):
        files("PUT", path="a", content=breaking())
    assert get("a") == b"old"
    assert sh("ls -A") == "a\n"


def test_a_stalled_transfer_delays_nothing_else(server, workspace, files, sh):
    def stalling():
        yield b"x" * 2**20
        resume.wait()

    resume = threading.Event()
    sh("head -c 24M /dev/zero > large")
    with (
        server.api.stream("GET", f"/sandboxes/{workspace}/files", params={"path": "large"}) as unread,
        ThreadPoolExecutor(1) as pool,
    ):
        upload = pool.submit(files, "PUT", path="slow", content=stalling())
        try:
            assert sh("echo prompt") == "prompt\n"
        finally:
            resume.set()
        assert upload.result().json()["size"] == 2**20
        assert len(unread.read()) == 24 * 2**20


def test_a_list_is_paged_and_tells_kinds_apart(files, sh):
    sh("mkdir b; touch a; ln -s a c; mkfifo d; chmod 640 a")
    first = files("GET", "/list", limit=3).json()
    rest = files("GET", "/list", cursor=first["next_cursor"]).json()
    entries = first["items"] + rest["items"]
    assert [entry["type"] for entry in entries] == ["file", "directory", "symlink", "other"]
    assert (entries[0]["mode"], entries[2]["target"], rest["next_cursor"]) == (0o640, "a", None)
    error_of(files("GET", path="d"), 400, "invalid_path")


def test_moving_and_deleting_never_take_more_than_was_named(files, put, get, sh):
    put("folder/kept", "kept")
    put("other", "other")
    sh("ln -s folder link")
    onto = {"source": "other", "destination": "folder/kept"}
    error_of(files("POST", "/move", json=onto), 409, "already_exists")
    error_of(
        files("POST", "/move", json={"source": "folder", "destination": "folder/in"}), 400, "invalid_path"
    )
    error_of(files("DELETE", path="folder"), 409, "conflict")
    error_of(files("DELETE", path=".", recursive=True), 409, "busy")
    assert files("DELETE", path="link", recursive=True).is_success
    assert get("folder/kept") == b"kept"
    assert files("POST", "/move", json=onto | {"overwrite": True}).is_success
    assert get("folder/kept") == b"other"


def test_a_move_crosses_mounts(files, put, get, sh):
    put("/tmp/made/a", "a")
    assert files("POST", "/move", json={"source": "/tmp/made", "destination": "new/kept"}).is_success
    assert get("new/kept/a") == b"a"
    sh('test ! -e "$TMPDIR/made"')


def test_a_path_may_not_climb_out_and_tmp_comes_with_a_warning(files, put):
    error_of(files("PUT", path="../../etc/x", content="x"), 400, "invalid_path")
    assert "will not be kept" in put("/tmp/report.md", "x")["warning"]
    assert put("~/notes", "x")["warning"] is None


@pytest.mark.core
def test_no_symlink_leads_a_route_to_a_file_of_the_host(server, files, sh):
    canary = server.folder({"canary": "host"}) / "canary"
    sh(f"ln -s {canary} file; ln -s {canary.parent} folder")
    for path in ("file", "folder/canary", str(canary)):
        assert files("GET", path=path).content != b"host"
        files("PUT", path=path, content="changed")
    assert canary.read_text() == "host"


def test_a_near_miss_is_named_and_never_followed(files, put):
    put("data/input.csv", "x")
    for asked in ("Data/input.csv", "data/inputs.csv", "input.csv"):
        assert "data/input.csv" in error_of(files("GET", path=asked), 404, "path_not_found")["hint"]


@pytest.mark.fresh
def test_changes_are_events(server, workspace, files, put):
    put("a", "1")
    put("a", "2")
    files("POST", "/move", json={"source": "a", "destination": "b"})
    files("DELETE", path="b")
    actions = [event["action"] for event in server.events(workspace, "file.")]
    assert actions == ["created", "written", "moved", "deleted"]


def test_a_move_to_tmp_comes_with_a_warning(server, workspace, sandbox, put):
    written = put("report", "")
    assert "will not be kept" in sandbox.files.move("report", "/tmp/report").warning
    assert server.events(workspace, "file.")[-1]["source"] == written["path"]
