import io
import random

import pytest

from roost.errors import InvalidRequest
from roost.guest.sniffing import sniff
from roost.sandbox.text import TextFormat, decode_text

CHINESE = "# 配置文件\nname = 数据\nport = 80\n"


def format_of(data):
    return TextFormat.detected(sniff(io.BytesIO(data)))


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("utf-8", CHINESE),
        ("gbk", CHINESE),
        ("gbk", "你好\n"),
        ("gb18030", "你好世界，这是测试😀\n"),
        ("big5", "這是一個測試檔案\n"),
        ("cp932", "// 表示する\nint x;\n"),
        ("euc_jp", "これはテストです。日本語の文章を書きます。\n"),
        ("cp949", "안녕하세요 세계\n"),
        ("cp1252", "café\n"),
        ("cp1252", "It’s “fine” – really, for £5\n"),
        ("cp1252", "Le cœur a ses raisons, déjà vu, à côté.\n"),
        ("cp1252", "è vero che può già essere più così\n"),
        ("cp1250", "Zażółć gęślą jaźń\n"),
        ("cp1251", "Привет, мир\n"),
        ("koi8-r", "Привет, мир, как дела\n"),
        ("utf-16-le", CHINESE),
        ("utf-16-be", CHINESE),
        ("utf-32-le", CHINESE),
        ("utf-32-be", CHINESE),
    ],
)
def test_an_encoding_is_detected_without_a_bom(encoding, text):
    assert format_of(text.encode(encoding)).encoding == encoding
    assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_bom_is_dropped(encoding):
    assert decode_text(f"\ufeff{CHINESE}".encode(encoding)) == CHINESE


def test_a_few_words_far_into_a_file_decide():
    assert format_of(b"int a;\n" * 200_000 + "// 处理错误的数据\n".encode("gbk")).encoding == "gbk"


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_a_stray_byte_does_not_change_the_verdict(encoding):
    assert decode_text(CHINESE.encode(encoding) + b"\xff\n") == CHINESE + "\ufffd\n"


def test_an_accent_as_the_very_last_byte_is_not_taken_for_cut_utf8():
    assert decode_text(b"caf\xe9") == "café"


@pytest.mark.parametrize(
    "data",
    [
        b"\x7fELF\x02\x01\x01\0\0\0",
        b"one\0two\0",
        b"a short note \0\nwith a NUL\n",
        bytes(64),
        random.Random(1).randbytes(4000).replace(b"\0", b""),
    ],
    ids=["program", "names", "a stray NUL", "zeros", "noise without NUL"],
)
def test_binary_is_not_text(data):
    assert sniff(io.BytesIO(data)).kind == "binary"


def test_any_bytes_decode_to_something_that_can_be_sent():
    chance = random.Random(0)
    for _ in range(500):
        start = chance.choice([b"", b"\xff\xfe", b"\xfe\xff", b"\xef\xbb\xbf", b"\xff\xfe\0\0", b"a \0"])
        decode_text(start + chance.randbytes(chance.randrange(40))).encode()


@pytest.mark.parametrize("name", ["klingon", "zip", "rot13", "unicode_escape", "undefined", "a\0b"])
def test_a_name_that_is_no_text_encoding_is_refused(name):
    with pytest.raises(InvalidRequest, match="not a known text encoding"):
        TextFormat.named(name)
