from functools import partial

import pytest

from roost.tools.grep import MAX_LINES
from roost.tools.tool import MAX_TEXT


@pytest.fixture
def grep(server, workspace):
    return partial(server.tool, workspace, "grep")


def test_matches_come_sorted_with_their_context(grep, put):
    put("src/b.py", b"one\n12:Needle\n3:4\nfour\n")
    put(".hidden", b"needle")
    assert grep(pattern="needle")["text"] == ".hidden:1:needle"
    assert grep(pattern="needle", ignore_case=True, context=1)["text"].split("\n") == [
        ".hidden:1:needle",
        "src/b.py-1-one",
        "src/b.py:2:12:Needle",
        "src/b.py-3-3:4",
    ]
    assert grep(pattern="eedle", include="*.py")["text"] == "src/b.py:2:12:Needle"
    assert grep(pattern="absent")["text"] == "No match in 2 files."


def test_a_pattern_may_begin_with_a_dash(grep, put):
    put("a.sh", b"rm --force\n")
    assert grep(pattern="--force")["text"] == "a.sh:1:rm --force"


@pytest.mark.parametrize(
    ("pattern", "reason"), [("total(", "unclosed group"), ("a(?=b)", "look-around"), ("a\nb", "not allowed")]
)
def test_a_bad_pattern_is_explained_even_with_nothing_to_search(grep, pattern, reason):
    error = grep(pattern=pattern)["data"]["error"]
    assert error["code"] == "invalid_request"
    assert reason in error["message"]


def test_grep_and_read_agree_on_text_in_any_encoding(server, workspace, grep, put):
    texts = {
        "gbk": "这是配置文件的数据",
        "shift_jis": "こんにちは、世界",
        "latin-1": "crème brûlée",
        "utf-8": "plain 数据",
        "utf-8-sig": "marked 数据",
        "utf-16": "wide 数据",
        "utf-16-be": "unmarked 数据",
        "utf-32": "wider 数据",
    }
    for encoding, text in texts.items():
        put(encoding, f"first\r\n{text}\r\nlast".encode(encoding))
    for encoding, text in texts.items():
        assert server.tool(workspace, "read", path=encoding)["data"]["lines"][1] == text
        assert grep(pattern=f"^{text}$")["text"] == f"{encoding}:2:{text}"
    for edge, number in (("first", 1), ("last", 3)):
        found = grep(pattern=f"^{edge}$", context=1)["data"]["lines"]
        assert [(line["path"], line["number"]) for line in found] == [
            (name, each) for name in sorted(texts) for each in sorted([number, 2])
        ]


def test_half_of_a_character_is_no_match(grep, put):
    put("a.txt", "这是配置文件的数据 丂\n".encode("gbk"))
    assert grep(pattern="@")["data"]["lines"] == []


def test_lines_that_end_in_cr_are_numbered_as_read_does(grep, put):
    put("a.csv", b"one\rtwo\r")
    assert grep(pattern="two")["text"] == "a.csv:2:two"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_match_in_a_1_mb_line_is_shown_in_a_window(grep, put, encoding):
    put("bundle.js", f"{'数' * 200_000}needle{'据' * 200_000}\nneedle\n".encode(encoding))
    result = grep(pattern="needle")
    first, second, note = result["text"].split("\n")
    assert first == f"bundle.js:1:…{'数' * 66}needle{'据' * 98}…"
    assert second == "bundle.js:2:needle"
    assert "cut around its first match" in note


@pytest.mark.parametrize("padding", [0, 400])
def test_too_many_matches_are_cut_and_flagged(grep, put, padding):
    put("a.txt", (b"x" + b" " * padding + b"\n") * (MAX_LINES + 1))
    result = grep(pattern="x")
    assert result["data"]["truncated"]
    assert f"Cut after {len(result['data']['lines'])} matching lines" in result["text"]
    assert len(result["text"]) < MAX_TEXT


def test_more_files_than_fit_on_a_command_line_are_all_searched(server, workspace, grep):
    server.sh(workspace, f"seq -f '{'f' * 200}%g' 1000 1999 | xargs touch; echo x | tee *1000 *1500 *1999")
    assert [line["path"][-4:] for line in grep(pattern="x")["data"]["lines"]] == ["1000", "1500", "1999"]


def test_every_skip_is_reported(server, workspace, grep):
    server.sh(
        workspace,
        "mkdir build .git; echo needle | tee a.txt closed build/out .git/config; chmod 0 closed;"
        r"ln -s a.txt link; printf 'needle\0\0\0\1' > a.bin; echo build > .gitignore",
    )
    assert grep(pattern="needle")["text"].split("\n") == [
        "a.txt:1:needle",
        "[Skipped as binary: a.bin]",
        "[Skipped because of .gitignore or .ignore (name one as path to look in it): build/]",
        "[Symlinks not followed (name one as path to follow it): link]",
        "[Skipped as unreadable: closed]",
    ]
    assert grep(pattern="needle", path="build")["text"] == "build/out:1:needle"
    assert grep(pattern="needle", path=".git")["text"] == ".git/config:1:needle"
    assert grep(pattern="needle", path="link")["text"] == "link:1:needle"
    assert grep(pattern="needle", path="closed")["data"]["error"]["code"] == "permission_denied"
    assert grep(pattern="needle", path="absent")["data"]["error"]["code"] == "path_not_found"


def test_no_configuration_of_ripgrep_is_read(server):
    workspace = server.create(settings={"env": {"RIPGREP_CONFIG_PATH": "/workspace/.ripgreprc"}})
    server.sh(workspace, "echo --replace=changed > .ripgreprc; echo needle > a.txt")
    assert server.sh(workspace, "rg needle a.txt") == "changed\n"
    assert server.tool(workspace, "grep", pattern="needle")["text"] == "a.txt:1:needle"
