import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from roost.guest.sniffing import BOMS
from roost.sandbox.text import TextFormat
from roost.tools.edit import MAX_BYTES
from roost.tools.splice import Document

SOURCE = b"import os\n\n\ndef total(items):\n\treturn sum(item.price for item in items)\n\n\nx = 1\nx = 1\n"


@pytest.fixture
def edit(server, workspace):
    def call(path, old, new, **options):
        return server.tool(workspace, "edit", path=path, old_string=old, new_string=new, **options)

    return call


def test_the_result_shows_the_change_in_place(edit, put):
    put("a.txt", b"1\n2\n3\nold\n5\n6\n7\n")
    assert edit("a.txt", "old", "new")["text"] == (
        "Replaced 1 occurrence in /workspace/a.txt, at line 4.\n"
        "     2\t2\n     3\t3\n     4\tnew\n     5\t5\n     6\t6"
    )


CASES = {
    "LF finds CRLF": (b"a\r\nb\r\nc\r\nd\n", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\nc\r\nd\n"),
    "CRLF finds LF": (b"a\nb\n", "a\r\nb", "x\r\ny", b"x\ny\n"),
    "context keeps its endings": (b"a\nb\r\nc\r\n", "a\nb\nc", "a\nb\nx", b"a\nb\r\nx\r\n"),
    "CR alone": (b"a\rb\r", "a\nb", "x\ny\nz", b"x\ry\rz\r"),
    "CR before CRLF": (b"a\r\r\nb\r\nc\r\n", "c", "x", b"a\r\r\nb\r\nx\r\n"),
    "no final newline": (b"a\nb", "b", "", b"a\n"),
    "BOM": (b"\xef\xbb\xbfa = 1\n", "a = 1", "b = 2", b"\xef\xbb\xbfb = 2\n"),
    "Latin-1": (b"caf\xe9 = 1\n", "1", "crème", b"caf\xe9 = cr\xe8me\n"),
    "a trail byte that looks like ASCII": (
        "这是配置文件的数据 丂 @\n".encode("gbk"),
        "@",
        "中",
        "这是配置文件的数据 丂 中\n".encode("gbk"),
    ),
    "a character with two spellings": (
        "こんにちは、世界 ".encode("cp932") + b"\x87\x90 1\n",
        "≒ 1",
        "≒ 2",
        "こんにちは、世界 ".encode("cp932") + b"\x87\x90 2\n",
    ),
    "UTF-16": ("上 a\r\n".encode("utf-16"), "a\n", "😀\nb\n", "上 😀\r\nb\r\n".encode("utf-16")),
    "undecodable bytes": (b"\xc3\xa9 \xff a \xc3\xa9\n", "a", "b", b"\xc3\xa9 \xff b \xc3\xa9\n"),
}


@pytest.mark.parametrize(("before", "old", "new", "after"), CASES.values(), ids=CASES)
def test_only_the_span_changes(edit, put, get, before, old, new, after):
    put("a.txt", before)
    assert edit("a.txt", old, new)["ok"]
    assert get("a.txt") == after


DAMAGE = {
    "utf-8": [b"\xff", b"\x80", b"\xe4\xb8 "],
    "gbk": [b"\xff", b"\x81 "],
    "cp932": [b"\x87\x90", b"\xfa\x4a", b"\x81 "],
    "cp1252": [b"\x81", b"\x9d"],
    "utf-16-le": [b"\x00\xd8 \x00", b"\x00\xdc"],
    "utf-16-be": [b"\xd8\x00\x00 "],
    "utf-32-le": [b"\xff\xff\xff\xff"],
}


@pytest.mark.parametrize("encoding", DAMAGE)
def test_no_byte_outside_the_spans_changes_whatever_surrounds_them(encoding):
    chance = random.Random(encoding)
    characters = ["a", " ", "\\", "\n", "\r\n", "\r ", "é", "丂", "表", "上", "😀", "\ufeff"]
    pieces = [each.encode(encoding, "ignore") for each in characters] + DAMAGE[encoding]
    for _ in range(300):
        bom = chance.choice([b"", BOMS.get(encoding, b"")])
        around = [
            b"".join(chance.choices(pieces, k=chance.randrange(20))) for _ in range(chance.randint(2, 4))
        ]
        old = chance.choice(["<\n>", "<\r\n>"]).encode(encoding)
        document = Document(bom + old.join(around), TextFormat(encoding, bom))
        starts = [start for start in range(len(document.text)) if document.text.startswith("<\n>", start)]
        assert document.replaced(starts, "<\n>", "new") == bom + "new".encode(encoding).join(around)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("x = 1", "x = 2", "2 times, at lines 8, 9"),
        ("\n\n", "\n", "4 times"),
        (
            "def total(items):\n    return sum(",
            "",
            "only in whitespace, which must match too:\n     4\tdef total",
        ),
        ("return sum(item.cost for item in items)", "", "     5\t\treturn sum(item.price"),
        ("     1\timport os", "", "leave out the line numbers"),
        ("qqq zzz", "", "nothing like it"),
        ("", "new", "old_string is empty"),
        ("import os", "import os", "the same"),
    ],
)
def test_a_refusal_says_why_and_changes_nothing(edit, put, get, old, new, said):
    put("a.py", SOURCE)
    result = edit("a.py", old, new)
    assert not result["ok"]
    assert said in result["text"]
    assert get("a.py") == SOURCE


def test_replace_all_counts(edit, put, get):
    put("a.py", SOURCE)
    assert edit("a.py", "x = 1", "y", replace_all=True)["data"]["replacements"] == 2
    assert get("a.py") == SOURCE.replace(b"x = 1", b"y")


def test_text_that_the_encoding_cannot_hold_is_refused(edit, put, get):
    content = "这是配置文件 1\n".encode("gbk")
    put("a.txt", content)
    assert "gbk, cannot hold '😀' (U+1F600)" in edit("a.txt", "1", "😀")["text"]
    assert get("a.txt") == content


def test_binary_and_oversized_work_is_refused(server, workspace, edit):
    server.sh(
        workspace, f"printf 'a\\0\\0\\0\\1' > binary; yes | head -c {MAX_BYTES + 1} > big; seq 9999 > many"
    )
    assert "binary file" in edit("binary", "a", "b")["text"]
    assert f"{MAX_BYTES:,}" in edit("big", "y", "n")["text"]
    assert edit("many", "1", "x" * 100_000, replace_all=True)["data"]["error"]["code"] == "too_large"


def test_the_mode_and_a_symlink_stay_and_a_hard_link_is_spared(server, workspace, edit):
    server.sh(workspace, "echo old > run.sh; chmod 755 run.sh; ln -s run.sh link; ln run.sh cached")
    assert edit("link", "old", "new")["ok"]
    assert server.sh(workspace, "readlink link; ls -l run.sh | cut -c 1-10; cat run.sh cached").split() == [
        "run.sh",
        "-rwxr-xr-x",
        "new",
        "old",
    ]


def test_twenty_simultaneous_edits_all_land(server, workspace, edit, put, get):
    put("a.txt", "".join(f"old {n};\n" for n in range(20)).encode())
    server.sh(workspace, "ln -s a.txt link")
    with ThreadPoolExecutor(20) as pool:
        results = list(
            pool.map(lambda n: edit(("a.txt", "link")[n % 2], f"old {n};", f"new {n};"), range(20))
        )
    assert all(result["ok"] for result in results)
    assert get("a.txt").decode() == "".join(f"new {n};\n" for n in range(20))


def test_an_edit_does_not_undo_a_change_made_meanwhile(server, workspace, edit, put, get):
    put("a.txt", b"state 0;\n" + b"filler\n" * 300_000)  # so that each edit is under way for a while

    def append_lines():
        for number in range(20):
            params = {"path": "a.txt", "append": True}
            response = server.api.put(f"/sandboxes/{workspace}/files", params=params, content=f"{number}\n")
            assert response.is_success, response.text

    landed = 0
    with ThreadPoolExecutor(1) as pool:
        appending = pool.submit(append_lines)
        while not appending.done():
            landed += edit("a.txt", f"state {landed};", f"state {landed + 1};")["ok"]
    appending.result()
    lines = get("a.txt").decode().splitlines()
    assert [lines[0], *lines[-20:]] == [f"state {landed};", *map(str, range(20))]
