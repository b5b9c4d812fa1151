from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests.support.needs import need_program

CHINESE = "这是配置文件\n"


@pytest.fixture
def write(server, workspace):
    return partial(server.tool, workspace, "write")


def test_it_creates_overwrites_and_appends_and_says_which(write, get):
    assert write(path="a/b/c.txt", content="é\r\n")["text"] == "Created /workspace/a/b/c.txt (4 bytes)."
    assert get("a/b/c.txt") == "é\r\n".encode()
    assert write(path="a/b/c.txt", content="one")["text"].startswith("Overwrote")
    assert write(path="a/b/c.txt", content="two", mode="append")["text"].startswith("Appended 3 bytes")
    assert get("a/b/c.txt") == b"onetwo"


@pytest.mark.parametrize(
    ("bom", "encoding"),
    [("", "gbk"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-be"), ("", "utf-16-le"), ("\ufeff", "utf-32-le")],
)
def test_an_existing_file_keeps_its_encoding_and_its_one_bom(write, put, get, bom, encoding):
    put("a.txt", (bom + CHINESE).encode(encoding))
    assert encoding in write(path="a.txt", content="\ufeff数据\n", mode="append")["text"]
    assert get("a.txt") == f"{bom}{CHINESE}数据\n".encode(encoding)
    write(path="a.txt", content=f"{bom}新的内容\n")
    assert get("a.txt") == f"{bom}新的内容\n".encode(encoding)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_appending_in_a_named_encoding_equals_writing_all_at_once(write, get, encoding):
    for piece in ("start\n", CHINESE, CHINESE):
        assert write(path="a.txt", content=piece, mode="append", encoding=encoding)["ok"]
    assert get("a.txt") == f"start\n{CHINESE}{CHINESE}".encode(encoding)


@pytest.mark.parametrize(
    ("has", "asked"), [("utf-8", "gbk"), ("gbk", "utf-8"), ("utf-16", "utf-8"), ("gbk", "utf-16")]
)
def test_appending_never_mixes_encodings(write, put, get, has, asked):
    put("a.txt", CHINESE.encode(has))
    assert "would mix encodings" in write(path="a.txt", content="数据", mode="append", encoding=asked)["text"]
    assert get("a.txt") == CHINESE.encode(has)


def test_the_caller_can_correct_a_guess(write, put, get):
    put("a.txt", b"caf\xe9\n")
    assert write(path="a.txt", content="ł", mode="append", encoding="cp1250")["ok"]
    assert get("a.txt") == "café\nł".encode("cp1250")


def test_text_that_does_not_fit_is_refused_until_the_encoding_is_changed(write, put, get):
    put("a.txt", b"caf\xe9\n")
    assert "cp1252, cannot hold '中'" in write(path="a.txt", content="中")["text"]
    assert get("a.txt") == b"caf\xe9\n"
    assert write(path="a.txt", content="中", encoding="utf-8")["ok"]
    assert get("a.txt") == "中".encode()


def test_appended_lines_take_the_files_ending_and_overwriting_reports_a_change(write, put, get):
    put("a.txt", b"one\r\n")
    write(path="a.txt", content="two\n", mode="append")
    assert get("a.txt") == b"one\r\ntwo\r\n"
    assert "line endings were CRLF" in write(path="a.txt", content="three\n")["text"]
    assert get("a.txt") == b"three\n"


def test_text_is_not_appended_to_a_binary_file_unasked(write, put, get):
    put("a.bin", b"\0\1\2")
    assert "binary" in write(path="a.bin", content="x", mode="append")["text"]
    assert write(path="a.bin", content="x", mode="append", encoding="ascii")["ok"]
    assert get("a.bin") == b"\0\1\2x"


def test_simultaneous_appends_all_land_behind_one_bom(write, get):
    with ThreadPoolExecutor(10) as pool:
        list(
            pool.map(
                lambda n: write(path="log", content=f"{n}\n", mode="append", encoding="utf-16"), range(10)
            )
        )
    assert sorted(get("log").decode("utf-16").split()) == list("0123456789")


def test_a_reader_sees_the_old_content_or_the_new(write, get):
    versions = [letter * 1_000_000 for letter in "ab"]
    write(path="a.txt", content=versions[0])
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(lambda: [write(path="a.txt", content=each)["ok"] for each in versions * 4])
        while not writing.done():
            assert get("a.txt").decode() in versions
    assert all(writing.result())


def test_a_write_is_never_redirected(write, put, get):
    put("data/input.csv", b"old")
    assert write(path="Data/input.csv", content="new")["data"]["created"]
    result = write(path="/home/me/project/data/input.csv", content="new")
    assert not result["ok"]
    assert "/workspace/data/input.csv" in result["text"]
    assert get("data/input.csv") == b"old"


def test_climbing_out_is_refused_and_tmp_comes_with_a_warning(write, get):
    assert write(path="../../etc/x", content="x")["data"]["error"]["code"] == "invalid_path"
    assert "will not be kept" in write(path="/tmp/report.md", content="x")["text"]
    assert get("/tmp/report.md") == b"x"


def test_the_shell_owns_what_the_tool_wrote(server, workspace, write):
    need_program("git")
    write(path="bin/run.sh", content="#!/bin/sh\necho ran\n")
    commit = "git init -q; git add .; git -c user.name=A -c user.email=a@example.com commit -qm first"
    assert server.sh(workspace, f"set -e; chmod +x bin/run.sh; {commit}; bin/run.sh") == "ran\n"
