import bz2
import gzip
import lzma
import stat
import struct
import tarfile
import zipfile

import pytest
import zstandard

from roost.errors import InvalidRequest, TooLarge
from roost.store.archives.importing import Limits
from roost.store.trees import MAX_DEPTH
from tests.store.archives.kit import (
    ROOMY,
    folder_member,
    imported,
    link_member,
    member,
    patched,
    symlink_member,
    tar_of,
    zip_of,
)

TAR = tar_of(member("a", b"first"), member("b", b"second"))
GZIP = gzip.compress(TAR, mtime=0)
ZSTD = zstandard.ZstdCompressor(write_checksum=True).compress(TAR)
ZIP = zip_of({"a": b"first" * 100}, method=zipfile.ZIP_STORED)
LISTED = ZIP.index(b"PK\1\2")
PAIR = zip_of({"a": b"a", "b": b"b"})
SPARSE_1_0 = {"GNU.sparse.major": "1", "GNU.sparse.minor": "0", "GNU.sparse.realsize": "9"}
SMALL = Limits(max_bytes=2**20, max_entries=5)


def refusal(store, data, kind=InvalidRequest, limits=ROOMY):
    with pytest.raises(kind) as caught:
        imported(store, data, limits)
    assert "nothing was changed" in caught.value.hint
    assert len(caught.value.message) < 1000
    assert caught.value.message.isprintable()
    return caught.value.message


def sparse(size, numbers, data=b""):
    return member("a", data, pax_headers={"GNU.sparse.size": str(size), "GNU.sparse.map": numbers})


def overlapping():
    listed = ZIP[LISTED:-22] * 2
    return ZIP[:LISTED] + listed + struct.pack("<4s4xHHLL2x", b"PK\5\6", 2, 2, len(listed), LISTED)


OTHER_FORMATS = {
    "empty": b"",
    "bzip2": bz2.compress(TAR),
    "xz": lzma.compress(TAR, preset=0),
    "7z": b"7z\xbc\xaf\x27\x1c\0\4",
    "rar": b"Rar!\x1a\7\1\0",
    "gzip data that holds no tar": gzip.compress(b"text" * 1000),
    "zstd data that holds no tar": zstandard.compress(b""),
    "not an archive": b"text" * 1000,
}


@pytest.mark.parametrize("what", OTHER_FORMATS)
def test_another_format_is_named_with_those_that_are_taken(store, what):
    message = refusal(store, OTHER_FORMATS[what])
    assert what in message
    assert "tar, tar.gz, tar.zst and zip" in message


def test_bad_names_are_refused_in_tars_and_zips(store):
    for name, reason in {
        "../a": "`..`",
        "a/../b": "`..`",
        "/a": "absolute",
        "C:\\a": "absolute",
        "c:/a": "absolute",
        "a\0b": "NUL",
        "a" * 256: "over 255 bytes",
        "a/" * MAX_DEPTH + "a": "levels deep",
        ("a" * 200 + "/") * 21 + "a": "a path of over",
        ".": "no name",
    }.items():
        assert reason in refusal(store, tar_of(member("x", pax_headers={"path": name})))
        assert reason in refusal(store, zip_of({name.encode(): b""}))
    assert "`..`" in refusal(store, zip_of({b"a\\..\\..\\b": b""}))
    assert "absolute" in refusal(store, zip_of({b"\\\\server\\share": b""}))


REFUSED = {
    "a file beneath a symlink": (tar_of(symlink_member("a", ".."), member("a/b")), "`a` is a symlink"),
    "a file beneath a file": (tar_of(member("a"), member("a/b/c")), "`a` is a file"),
    "a folder over a symlink": (tar_of(symlink_member("a", ".."), folder_member("a")), "`a` is a symlink"),
    "a symlink over a folder": (tar_of(member("a/b"), symlink_member("a", "..")), "both a folder"),
    "a file beneath a zip's symlink": (zip_of({"a": b"..", "a/b": b"."}, mode=stat.S_IFLNK), "is a symlink"),
    "a link to a later file": (tar_of(link_member("a", "b"), member("b")), "earlier file"),
    "a link to outside": (tar_of(member("b"), link_member("a", "../b")), "earlier file"),
    "a link to an absolute path": (tar_of(member("b"), link_member("a", "/b")), "earlier file"),
    "a link to a folder": (tar_of(folder_member("b"), link_member("a", "b")), "earlier file"),
    "a link to a symlink": (tar_of(symlink_member("b", "c"), link_member("a", "b")), "earlier file"),
    "a symlink to nothing": (tar_of(symlink_member("a", "")), "proper target"),
    "a symlink with a NUL": (zip_of({"a": b"b\0"}, mode=stat.S_IFLNK), "proper target"),
    "a symlink that is too long": (zip_of({"a": b"b" * 5000}, mode=stat.S_IFLNK), "proper target"),
    "a part of a multi-volume tar": (tar_of(member("a", type=b"M")), "unknown type"),
    "a tar cut in a header": (TAR[:300], "cut short"),
    "a tar cut in a file": (TAR[:514], "cut short"),
    "a tar cut between members": (TAR[:1024], "cut short"),
    "a damaged first header": (patched(TAR, 0, b"x"), "checksum"),
    "a damaged later header": (patched(TAR, 1024, b"x"), "checksum"),
    "a wiped header": (patched(TAR, 1024, bytes(512)), "follows the end"),
    "an extended header alone": (tar_of(member("x", b"9 path=a\n", type=b"x")), "damaged"),
    "a malformed record": (tar_of(member("x", b"0 path=a\n", type=b"x"), member("a")), "malformed"),
    "a time that is no number": (tar_of(member("a", pax_headers={"mtime": "nan"})), "malformed time"),
    "a negative size": (tar_of(member("a", pax_headers={"size": "-512"})), "malformed"),
    "a huge long name": (member("x", bytes(2**23), type=b"L", size=2**32), "extended header of over"),
    "a huge map of holes": (member("x", b"9" * 9 + b"\n0" * 2**22, pax_headers=SPARSE_1_0), "header of over"),
    "a long chain of headers": (tar_of(member("x", b"x", type=b"L") * 2000, member("a")), "over 16 headers"),
    "an incremental tar": (tar_of(member("a", type=b"D")), "unknown type"),
    "the root folder": (tar_of(folder_member("/")), "absolute"),
    "regions that overlap": (tar_of(sparse(9, "0,2,1,2", b"data")), "sparse"),
    "a region past the end": (tar_of(sparse(9, "8,4", b"data")), "sparse"),
    "regions without data": (tar_of(sparse(9, "0,4")), "sparse"),
    "a gzip without its trailer": (GZIP[:-1], "cut short"),
    "a gzip with a wrong checksum": (patched(GZIP, -8, b"oops"), "damaged"),
    "a gzip and more": (GZIP + b"more", "damaged"),
    "a zstd without its trailer": (ZSTD[:-1], "cut short"),
    "a zstd with a wrong checksum": (patched(ZSTD, -4, b"oops"), "damaged"),
    "a zstd with a window of 2 GiB": (b"\x28\xb5\x2f\xfd\0\xa8\1\0\0", "window"),
    "a cut zip": (ZIP[:-1], "cut short"),
    "a zip with a wrong checksum": (patched(ZIP, 100, b"!"), "checksum"),
    "a zip with a damaged name": (patched(ZIP, LISTED + 46, b"b"), "does not match the directory"),
    "a zip that understates a size": (patched(ZIP, LISTED + 24, b"\1\0"), "checksum"),
    "a zip that overstates a size": (patched(ZIP, LISTED + 25, b"\7"), "smaller than it says"),
    "a zip whose entry swallows the next": (patched(PAIR, PAIR.index(b"PK\1\2") + 32, b"\xff"), "lacks"),
    "a zip cut after a zip in it": (zip_of({"a": ZIP}, method=zipfile.ZIP_STORED)[:-30], "damaged"),
    "a zip cut in its comment": (patched(ZIP, -2, b"\7") + b"cut", "cut short"),
    "a zip with bzip2": (zip_of({"a": b"a"}, method=zipfile.ZIP_BZIP2), "with bzip2"),
    "a zip with LZMA": (zip_of({"a": b"a"}, method=zipfile.ZIP_LZMA), "with LZMA"),
    "a zip that lacks an entry": (patched(ZIP, -12, b"\2"), "lacks entries"),
    "a zip whose members overlap": (overlapping(), "overlap"),
    "an encrypted zip": (patched(ZIP, LISTED + 8, b"\1"), "encrypted"),
    "an unknown method": (patched(ZIP, LISTED + 10, b"\x4d"), "unknown method 77"),
    "a split zip": (patched(ZIP, -18, b"\1"), "split"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_archive_is_refused_with_the_reason(store, case):
    data, reason = REFUSED[case]
    assert reason in refusal(store, data)


TOO_LARGE = {
    "a tar that expands": (lambda: gzip.compress(tar_of(member("a", bytes(2**20 + 1)))), "import_max_mb"),
    "a zip that expands": (lambda: zip_of({"a": bytes(2**20), "b": b"b"}), "import_max_mb"),
    "holes": (lambda: tar_of(sparse(2**40, "0,0")), "import_max_mb"),
    "hard links": (lambda: tar_of(member("a", bytes(2**20)), link_member("b", "a")), "import_max_mb"),
    "implied folders": (lambda: tar_of(member("a/b/c/d/e/f")), "import_max_entries"),
    "one name again and again": (lambda: tar_of(*[folder_member(".")] * 7), "import_max_entries"),
    "skipped members": (lambda: tar_of(*[member("a", type=tarfile.FIFOTYPE)] * 6), "import_max_entries"),
    "a zip's directory": (lambda: zip_of({f"__MACOSX/{n}": b"" for n in range(9)}), "import_max_entries"),
    "endless padding": (lambda: zstandard.compress(TAR + bytes(2**25)), "headers and padding"),
    "endless headers": (
        lambda: member("a", pax_headers={"comment": "x" * 7 * 2**19}) * 5,
        "headers and padding",
    ),
    "a huge directory": (
        lambda: zip_of({str(n): b"" for n in range(300)}, comment=bytes(60_000)),
        "headers and",
    ),
}


@pytest.mark.parametrize("case", TOO_LARGE)
def test_what_passes_a_limit_is_refused_with_its_setting(store, case):
    make, setting = TOO_LARGE[case]
    assert setting in refusal(store, make(), TooLarge, SMALL)


def test_a_long_directory_is_refused_before_its_entries_are_made(store, monkeypatch):
    data = patched(zip_of({str(number): b"" for number in range(10_000)}), -14, b"\1\0\1\0")
    monkeypatch.delattr(zipfile, "ZipInfo")
    assert "import_max_entries" in refusal(store, data, TooLarge, SMALL)


def test_what_just_meets_the_limits_is_taken(store):
    data = tar_of(folder_member("."), member("a/b/c/d/e", bytes(2**20)), folder_member("a"))
    archive = imported(store, data, SMALL)
    assert Limits(archive.bytes, archive.entries) == SMALL
