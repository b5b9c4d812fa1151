import base64
import struct
import zlib
from contextlib import suppress
from functools import partial

import pytest

from roost.tools.tool import MAX_TEXT


@pytest.fixture
def read(server, workspace):
    return partial(server.tool, workspace, "read")


def png(width, height):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes((width + 1) * height)))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


def test_lines_are_numbered(read, put):
    put("a.txt", b"one\n\nthree")
    result = read(path="a.txt")
    assert result["text"] == "     1\tone\n     2\t\n     3\tthree"
    assert (result["data"]["total_lines"], result["data"]["truncated"]) == (3, False)


def test_a_part_says_how_to_go_on(read, put):
    put("a.txt", b"a\nb\nc\nd\n")
    assert read(path="a.txt", offset=2, limit=2)["text"] == (
        "     2\tb\n     3\tc\n[Lines 2-3 of 4. Go on with offset=4.]"
    )
    assert read(path="a.txt", offset=-1)["text"] == "     4\td\n[Lines 4-4 of 4: the end of the file.]"
    assert read(path="a.txt", offset=-9)["data"]["first_line"] == 1
    assert read(path="a.txt", offset=0)["data"]["first_line"] == 1


def test_an_offset_past_the_end_gives_the_length(read, put):
    put("a.txt", b"a\nb\n")
    result = read(path="a.txt", offset=3)
    assert not result["ok"]
    assert "has 2 lines" in result["text"]


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\r\n"), ("gbk", "\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_paging_yields_each_line_once(read, put, encoding, newline):
    # In UTF-16, 上 holds the byte of LF.
    lines = [f"{number} 上海的数据{'中文' * (number % 90)}" for number in range(5000)]
    put("a.txt", newline.join(lines).encode(encoding))
    seen, offset = [], 1
    while offset:
        result = read(path="a.txt", offset=offset)
        assert len(result["text"]) < MAX_TEXT
        assert result["data"]["total_lines"] == len(lines)
        seen += result["data"]["lines"]
        offset = result["data"]["next_offset"]
    assert seen == lines


def test_a_long_line_is_cut_and_flagged(read, put):
    put("bundle.js", b"x" * 1_000_000 + b"\nnext\n")
    result = read(path="bundle.js")
    assert "x [… 998,000 more characters]\n     2\tnext" in result["text"]
    assert "sed -n 1p" in result["text"]
    assert result["data"]["cut_lines"] == [1]


@pytest.mark.slow
def test_a_2_gb_log_is_read_at_any_offset_in_bounded_memory(server, workspace, read):
    # The middle is a hole, which costs no disk and makes one enormous line.
    server.sh(
        workspace, "seq 100000 > big.log; truncate -s 2G big.log; { echo; seq 100002 200000; } >> big.log"
    )
    start = read(path="big.log", limit=2)
    assert start["text"].endswith("[Lines 1-2. Go on with offset=3.]")
    assert read(path="big.log", offset=150_000, limit=1)["data"]["lines"] == ["150000"]
    assert read(path="big.log", offset=-1)["data"]["first_line"] == 200_000
    assert read(path="big.log", offset=100_001, limit=2)["data"]["cut_lines"] == [100_001]
    peaks = []
    for guest in server.descendants("roost-guest"):
        with suppress(
            FileNotFoundError, ProcessLookupError, StopIteration
        ):  # another test's, which has ended
            peaks.append(peak_memory(guest))
    assert max(peaks) < 200 * 2**20


def peak_memory(process):
    with open(f"/proc/{process.pid}/status") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))


@pytest.mark.parametrize(
    ("encoding", "text", "named"),
    [
        ("utf-8-sig", "naïve", "utf-8 with a BOM"),
        ("utf-16", "naïve", "utf-16-le with a BOM"),
        ("utf-16-be", "plain words", "utf-16-be"),
        ("utf-32", "naïve", "utf-32-le with a BOM"),
        ("gbk", "这是配置文件", "gbk"),
        ("shift_jis", "こんにちは、世界", "cp932"),
        ("latin-1", "crème brûlée", "cp1252"),
    ],
)
def test_other_encodings_are_text_and_are_named(read, put, encoding, text, named):
    put("a.txt", f"{text}\r\n".encode(encoding))
    assert read(path="a.txt")["text"].startswith(f"     1\t{text}\n[Encoding: {named}")


def test_encoding_overrides_the_guess(read, put):
    put("a.txt", b"caf\xe9\n")
    assert read(path="a.txt", encoding="cp1251")["data"]["lines"] == ["cafй"]
    assert "not valid utf-8" in read(path="a.txt", encoding="utf8")["text"]
    assert "not a known text encoding" in read(path="a.txt", encoding="klingon")["text"]


@pytest.mark.parametrize("content", [b"", b"\xef\xbb\xbf"])
def test_an_empty_file_says_so(read, put, content):
    put("a.txt", content)
    result = read(path="a.txt")
    assert result["ok"]
    assert "The file is empty." in result["text"]


def test_an_image_is_an_image_whatever_its_name(read, put):
    put("plot.dat", png(3, 2))
    result = read(path="plot.dat")
    assert result["images"] == [{"media_type": "image/png", "base64": base64.b64encode(png(3, 2)).decode()}]
    assert "3x2" in result["text"]


@pytest.mark.parametrize(
    ("content", "reason"),
    [(png(1, 1) + bytes(4_000_000), "3,750,000"), (png(1, 9000), "1x9000"), (png(1, 1)[:12], "damaged")],
    ids=["heavy", "tall", "damaged"],
)
def test_an_image_that_a_model_would_refuse_is_explained(read, put, content, reason):
    put("a.png", content)
    result = read(path="a.png")
    assert (result["ok"], result["images"]) == (False, [])
    assert reason in result["text"]


def test_a_binary_file_is_explained_and_can_be_forced(read, put):
    put("a.bin", b"\x7fELF\0\0\0\0word")
    result = read(path="a.bin")
    assert not result["ok"]
    assert "binary file of 12 bytes" in result["text"]
    assert "word" in read(path="a.bin", encoding="latin-1")["text"]


def test_a_folder_and_a_pipe_are_explained(server, workspace, read):
    server.sh(workspace, "mkdir -p src/lib; touch src/a.py; mkfifo pipe")
    assert "is a folder, which holds a.py, lib/" in read(path="src")["text"]
    assert "is a pipe" in read(path="pipe")["text"]


@pytest.mark.parametrize("asked", ["Data/input.csv", "/home/me/project/data/input.csv"])
def test_a_near_miss_names_the_likely_file(read, put, asked):
    put("data/input.csv", b"1\n")
    result = read(path=asked)
    assert result["data"]["error"]["code"] == "path_not_found"
    assert "/workspace/data/input.csv" in result["text"]


@pytest.mark.parametrize(
    "name", ["a b.txt", 'it\'s "so".txt', "数据/说明.txt", "-rf", "-", "two\nlines", "$(x) *"]
)
def test_an_awkward_name_works_in_every_tool(server, workspace, name):
    call = partial(server.tool, workspace)
    assert call("write", path=name, content="old\n")["ok"]
    assert call("edit", path=name, old_string="old", new_string="new")["ok"]
    assert call("read", path=name)["data"]["lines"] == ["new"]
    assert call("glob", pattern="*")["data"]["paths"] == [name]
    for place in (".", name):
        assert [line["path"] for line in call("grep", pattern="new", path=place)["data"]["lines"]] == [name]


def test_on_the_host_backend_the_tools_work_and_stay_inside(start_server, tmp_path):
    (tmp_path / "outside").mkdir()
    secret = tmp_path / "outside" / "secret.txt"
    secret.write_text("needle\n")
    (tmp_path / ".gitignore").write_text("*.py\n")
    host = start_server("--backend", "host")
    workspace = host.create()
    call = partial(host.tool, workspace)
    host.sh(workspace, f"ln -s {secret} file; ln -s {secret.parent} folder; echo needle > b.txt")

    assert call("write", path="/workspace/a.py", content="hay\n")["ok"]
    assert call("edit", path="a.py", old_string="hay", new_string="needle")["ok"]
    assert call("read", path="a.py")["data"]["lines"] == ["needle"]
    assert call("glob", pattern="/workspace/*")["data"]["paths"] == ["a.py", "b.txt"]
    assert [line["path"] for line in call("grep", pattern="needle")["data"]["lines"]] == ["a.py", "b.txt"]

    for result in (
        call("read", path="file"),
        call("write", path="file", content="x"),
        call("edit", path="file", old_string="needle", new_string="x"),
        call("glob", pattern="folder/*"),
        call("glob", pattern="*", path="folder"),
        call("grep", pattern="needle", path="file"),
        call("grep", pattern="needle", include="folder/*"),
    ):
        assert result["data"]["error"]["code"] == "invalid_path"
    assert secret.read_text() == "needle\n"
