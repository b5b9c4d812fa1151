import asyncio
import gzip
import io
import os

import httpx2
import pytest
from e2b import (
    AsyncSandbox,
    AuthenticationException,
    FileNotFoundException,
    FileType,
    InvalidArgumentException,
    NotEnoughSpaceException,
)

from tests.support.e2b import envd
from tests.support.server import DIRECT

RAW = {"Content-Type": "application/octet-stream"}
FORM = {"Content-Type": "multipart/form-data; boundary=b"}


def test_files_go_up_and_down_in_every_encoding(server, sbx):
    data = os.urandom(2**20) + bytes(2**21)
    for name, options in {"form": {}, "raw": {"use_octet_stream": True}, "zipped": {"gzip": True}}.items():
        assert sbx.files.write(f"é/{name}", io.BytesIO(data), **options).path == f"/home/user/é/{name}"
        assert sbx.files.read(f"~/é/{name}", format="bytes") == data
    written = sbx.files.write_files(
        [{"path": "d/ü 1", "data": ""}, {"path": "../../workspace/2", "data": "2"}]
    )
    assert [each.path for each in written] == ["/home/user/d/ü 1", "/workspace/2"]
    assert server.get(sbx.sandbox_id, "2") == b"2"
    assert "/workspace/2" in [each["path"] for each in server.events(sbx.sandbox_id, "file")]

    part = envd(server, sbx, "GET", "/files", params={"path": "é/raw"}, headers={"Range": "bytes=5-9"})
    assert (part.status_code, part.content) == (206, data[5:10])
    assert part.headers["content-disposition"].startswith("attachment")
    assert part.headers["content-security-policy"] == "sandbox"

    async def round_trip():
        files = (await AsyncSandbox.connect(sbx.sandbox_id)).files
        await files.write("async", data, gzip=True)
        return b"".join([chunk async for chunk in await files.read("async", format="stream")])

    assert asyncio.run(round_trip()) == data


def test_entries_are_described_listed_moved_and_removed(sbx):
    files = sbx.files
    assert [files.make_dir("a/b/c"), files.make_dir("a/b")] == [True, False]
    files.write("a/f", "one", metadata={"old": "1", "kept": "1"})
    files.write("a/f", "three", metadata={"kept": "2"})
    sbx.commands.run("ln -s b a/link; ln -s nothing a/loose")

    info = files.get_info("a/f")
    assert (info.size, info.mode, info.permissions, info.owner, info.group) == (
        5,
        0o644,
        "-rw-r--r--",
        "user",
        "user",
    )
    assert info.metadata == {"kept": "2"}
    listed = {each.path.removeprefix("/home/user/a/"): each for each in files.list("a", depth=2)}
    assert list(listed) == ["b", "b/c", "f", "link", "loose"]
    assert (listed["link"].type, listed["link"].symlink_target) == (FileType.DIR, "/home/user/a/b")
    assert (listed["loose"].type, listed["loose"].symlink_target) == (FileType.SYMLINK, "nothing")
    assert [each.name for each in files.list("a/link")] == ["c"]

    assert files.rename("a/f", "new/g").metadata == {"kept": "2"}
    files.remove("a")
    files.remove("a")
    assert [files.exists("a"), files.exists("new/g")] == [False, True]
    for missing in (files.read, files.get_info, files.list, lambda path: files.rename(path, "b")):
        with pytest.raises(FileNotFoundException):
            missing("a")
    for wrong, path in ((files.read, "new"), (files.list, "new/g"), (files.make_dir, "new/g")):
        with pytest.raises(InvalidArgumentException):
            wrong(path)
    with pytest.raises(AuthenticationException):
        files.read("new/g", user="nobody")

    assert "MemTotal" in files.read("/proc/meminfo")
    for path in ("/proc/self/environ", "/proc/1/maps", "/proc/thread-self/status"):
        with pytest.raises(InvalidArgumentException, match="the kernel's"):
            files.read(path)
    assert not [each for each in files.list("/proc", depth=2) if each.path.count("/") > 2]


def test_an_upload_that_fails_leaves_the_file_as_it_was(server, make):
    sbx = make()
    sbx.files.write("kept", "old")
    begun = b'--b\r\nContent-Disposition: form-data; name="file"; filename="kept"\r\n\r\nnew'
    for headers, body in (
        (FORM, begun),
        (FORM, b"--b\r\nno header\r\n\r\n"),
        (RAW | {"Content-Encoding": "gzip"}, gzip.compress(b"new")[:-3]),
        (RAW | {"Content-Encoding": "gzip"}, b"not gzip"),
        (RAW | {"Content-Encoding": "br"}, b"new"),
        ({"Content-Type": "text/plain"}, b"new"),
    ):
        answer = envd(server, sbx, "POST", "/files", params={"path": "kept"}, headers=headers, content=body)
        assert answer.status_code == 400, answer.text
    assert envd(server, sbx, "POST", "/files", params={"path": "a\0"}, headers=RAW).status_code == 400

    server.change(sbx.sandbox_id, limits={"disk_mb": 16})
    server.call("POST", f"/sandboxes/{sbx.sandbox_id}/stop")
    with pytest.raises(NotEnoughSpaceException):
        sbx.files.write("kept", bytes(20 * 2**20), gzip=True)
    assert sbx.files.read("kept") == "old"


def test_a_signed_url_writes_only_its_own_file(sbx):
    url = sbx.upload_url("mine", use_signature_expiration=600)
    parts = [("file", ("other", b"1")), ("file", ("another", b"2"))]

    assert httpx2.post(url, files=parts[:1], **DIRECT).json()[0]["path"] == "/home/user/mine"
    assert httpx2.post(url, files=parts, **DIRECT).status_code == 400
    assert httpx2.post(url + "&path=other", files=parts[:1], **DIRECT).status_code == 401
    assert httpx2.post(url.replace("?", "?path=other&"), files=parts[:1], **DIRECT).is_success
    assert [each.name for each in sbx.files.list(".") if not each.name.startswith(".")] == ["mine"]
    assert httpx2.get(sbx.download_url("mine").replace("?", "?path=/etc/passwd&"), **DIRECT).text == "1"
