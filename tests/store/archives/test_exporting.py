import io
import os
import random
import subprocess
import tarfile
import tracemalloc
import zipfile

import pytest
import zstandard
from msgspec.structs import replace

from roost.errors import Corrupt, InvalidRequest
from roost.store import trees
from roost.store.archives.exporting import export
from roost.store.chunks import BLOCK
from roost.store.trees import EMPTY, File, Folder
from tests.store.archives.kit import (
    FORMATS,
    TIME,
    contents,
    exported,
    file,
    folder,
    imported,
    links,
    symlink,
    tree_of,
)

NOISE = random.Random(0).randbytes(3 * 2**20)
END_OF_2107 = 4_354_819_198
LONG = b"d/" + b"long" * 50
ENTRIES = {
    b"d": folder(0o1750),
    b"d/first": file(b"shared"),
    b"d.second": file(b"shared", link=b"d/first"),
    LONG: file(b"long", mode=0o755),
    LONG + b"\xff": file(b"long and raw"),
    b"caf\xe9": file(b"raw"),
    "报告".encode(): file(b"text"),
    b"back\\slash": file(b"no separator"),
    b"__MACOSX": folder(),
    b"empty": file(),
    b"noise": file(NOISE),
    b"holes": file(BLOCK, NOISE[: 4 * BLOCK], 2 * BLOCK, NOISE, 5 * 2**20, b"end"),
    b"hole at the end": file(b"a" * BLOCK, BLOCK),
    b"hole\xff": file(BLOCK),
    b"python": symlink(b"/usr/bin/python3"),
    b"far": symlink(b"../" * 50 + b"\xfe"),
    b"before 1970": file(b"old", mtime_ns=-1_500_000_000),
    b"after 2038": file(b"odd", mtime_ns=(2**31 + 1) * 10**9),
    b"after 2107": file(b"new", mtime_ns=9 * 10**18),
}


def as_in_a_zip(make):
    def changed(writer):
        entry = make(writer)
        entry = replace(entry, mtime_ns=min(entry.mtime_ns // 10**9, END_OF_2107) * 10**9)
        return replace(entry, link=b"") if isinstance(entry, File) else entry

    return changed


@pytest.mark.parametrize("format", FORMATS)
def test_a_tree_comes_back_the_same(store, format):
    tree = tree_of(store, ENTRIES)
    archive = imported(store, exported(store, tree, format))
    if format == "zip":
        tree = tree_of(store, {path: as_in_a_zip(make) for path, make in ENTRIES.items()})
    assert dict(store.walk(archive.tree)) == dict(store.walk(tree))
    assert (archive.format, archive.notes, archive.skipped) == (format, [], [])
    assert (archive.bytes, archive.entries) == trees.totals(store.tree(tree))


@pytest.mark.parametrize("format", FORMATS)
def test_an_empty_tree_comes_back_empty(store, format):
    assert imported(store, exported(store, EMPTY, format)).tree == EMPTY


@pytest.mark.parametrize("format", ["tar", "tar.gz"])
def test_gnu_tar_restores_everything(store, tmp_path, format):
    tree = tree_of(store, ENTRIES)
    (archive := tmp_path / "archive").write_bytes(exported(store, tree, format))
    (out := tmp_path / "out").mkdir()
    subprocess.run(["tar", "-xpf", archive, "-C", out], check=True, capture_output=True)

    expected = contents(store, tree)
    assert len(list(out.rglob("*"))) == len(expected)
    for name, entry in store.walk(tree):
        status = (path := out / os.fsdecode(name)).lstat()
        assert (status.st_mode & 0o7777, status.st_mtime_ns) == (entry.mode, entry.mtime_ns)
        if isinstance(entry, File):
            assert path.read_bytes() == expected[name]
        elif not isinstance(entry, Folder):
            assert os.fsencode(os.readlink(path)) == entry.target
    assert (out / "d/first").samefile(out / "d.second")
    assert (out / "holes").stat().st_blocks * 512 < (out / "holes").stat().st_size - 2**22


def test_python_reads_the_tar_within_zstd(store):
    tree = tree_of(store, ENTRIES)
    plain = zstandard.ZstdDecompressor().decompressobj().decompress(exported(store, tree, "tar.zst"))
    with tarfile.open(fileobj=io.BytesIO(plain)) as tar:
        found = {os.fsencode(each.name): tar.extractfile(each).read() for each in tar if each.isreg()}
    assert len(found) > 10
    assert found.items() <= contents(store, tree).items()


def test_python_reads_the_zip(store):
    tree = tree_of(store, ENTRIES)
    with zipfile.ZipFile(io.BytesIO(exported(store, tree, "zip"))) as archive:
        assert archive.testzip() is None
        assert archive.read("holes") == contents(store, tree)[b"holes"]
        assert (archive.read("d.second"), archive.read("报告")) == (b"shared", b"text")
        assert archive.read(b"caf\xe9".decode("cp437")) == b"raw"
        assert archive.getinfo(LONG.decode()).external_attr >> 16 == 0o100755
        assert archive.getinfo("python").external_attr >> 16 == 0o120777
        assert archive.getinfo("d/").is_dir()
        assert [archive.getinfo(name).date_time[0] for name in ("before 1970", "after 2107")] == [1980, 2107]


def test_a_hole_of_a_terabyte_takes_no_room_in_a_tar(store):
    tree = tree_of(store, {b"disk": file(b"a" * BLOCK, 2**40, b"z")})
    assert len(data := exported(store, tree, "tar")) < 2 * BLOCK
    assert imported(store, data).tree == tree


@pytest.mark.slow
def test_a_file_of_over_4_gib_makes_a_zip64(store):
    tree = tree_of(store, {b"disk": file(b"a" * BLOCK, 2**32, b"z"), b"next": file(b"next")})
    with zipfile.ZipFile(io.BytesIO(exported(store, tree, "zip"))) as archive:
        assert archive.getinfo("disk").file_size == BLOCK + 2**32 + 1
        assert archive.open("disk").read(BLOCK + 1) == b"a" * BLOCK + b"\0"
        assert archive.read("next") == b"next"


@pytest.mark.slow
def test_more_than_65535_entries_make_a_zip64(store):
    entry = File(0o644, 10**18, 0, ())
    tree = tree_of(store, {b"%d" % number: lambda writer: entry for number in range(2**16 + 1)})
    assert b"PK\6\6" in (data := exported(store, tree, "zip"))[-200:]
    assert imported(store, data).tree == tree


def test_a_link_that_is_no_longer_true_is_a_copy(store):
    entries = {
        b"a": file(b"same"),
        b"content": file(b"else", link=b"a"),
        b"forward": file(b"same", link=b"true"),
        b"gone": file(b"same", link=b"b"),
        b"itself": file(b"same", link=b"itself"),
        b"mode": file(b"same", mode=0o600, link=b"a"),
        b"time": file(b"same", mtime_ns=0, link=b"a"),
        b"true": file(b"same", link=b"a"),
    }
    tree = tree_of(store, entries)
    back = imported(store, exported(store, tree, "tar")).tree
    assert links(store, back) == dict.fromkeys(entries, b"") | {b"true": b"a"}
    assert contents(store, back) == contents(store, tree)


@pytest.mark.parametrize("format", FORMATS)
def test_pieces_are_even_and_progress_adds_up(store, format):
    tree, done = tree_of(store, ENTRIES), []
    *sizes, last = map(len, export(store, tree, format, done.append))
    assert sizes
    assert all(2**18 <= size <= 2**20 for size in sizes)
    assert 0 < last <= 2**20
    assert sum(done) == trees.totals(store.tree(tree)).size


LOST = {
    "chunk": File(0o644, TIME, 10, (bytes(32),)),
    "chunk of a sparse file": File(0o644, TIME, 3 * BLOCK, (bytes(32), BLOCK, bytes(32))),
    "folder": Folder(0o755, TIME, bytes(32), 0, 1),
}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("lost", LOST)
def test_an_export_that_meets_damage_never_looks_whole(store, tmp_path, format, lost):
    # The store reads ahead, so enough must lie between for the start to be sent.
    between = {b"b/%d" % number: file() for number in range(1000)}
    tree = tree_of(store, {b"a": file(NOISE), **between, b"y/z": lambda writer: LOST[lost]})
    sent = bytearray()

    def send():
        for piece in export(store, tree, format, lambda done: None):
            sent.extend(piece)

    with pytest.raises(Corrupt):
        send()
    assert sent
    with pytest.raises(InvalidRequest, match="cut short"):
        imported(store, bytes(sent))
    if format in ("tar", "tar.gz"):
        (archive := tmp_path / "archive").write_bytes(sent)
        assert subprocess.run(["tar", "-tf", archive], capture_output=True).returncode != 0


@pytest.mark.parametrize("format", FORMATS)
def test_memory_is_bounded_both_ways(store, format):
    zeros = File(0o644, TIME, 2**27, (2**27,))
    data = exported(store, tree_of(store, {b"a": lambda writer: zeros}), format)
    text = tree_of(store, {b"a": file(*[b"text" * 2**18] * 2**7)})
    packed = data if format == "tar" else exported(store, text, format)
    tracemalloc.start()
    try:
        for _ in export(store, text, format, lambda done: None):
            pass
        imported(store, data)
        imported(store, packed)
        assert tracemalloc.get_traced_memory()[1] < 2**26
    finally:
        tracemalloc.stop()


def test_content_of_another_size_than_stated_is_damage(store):
    tree = tree_of(store, {b"a": lambda writer: File(0o644, TIME, 3, writer.add_content([b"four"])[1])})
    with pytest.raises(Corrupt, match="stated size"):
        exported(store, tree, "tar")
