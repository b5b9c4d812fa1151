import gzip
import io
import os
import random
import stat
import struct
import subprocess
import tarfile
import zipfile
import zlib

import pytest
import zstandard

from roost.schema.snapshots import Skipped
from roost.store.archives.importing import read
from roost.store.writer import writing
from tests.store.archives.kit import (
    ROOMY,
    TIME,
    contents,
    folder_member,
    imported,
    link_member,
    links,
    member,
    symlink_member,
    tar_of,
    zip_of,
)


def gnu_tar(folder, *options):
    return subprocess.run(["tar", "-c", *options, "-C", folder, "."], check=True, capture_output=True).stdout


@pytest.mark.parametrize("format", ["gnu", "oldgnu", "pax", "ustar", "v7"])
def test_what_gnu_tar_makes_is_read(store, tmp_path, format):
    (source := tmp_path / "source").mkdir()
    deep = "d" * (40 if format == "v7" else 90)
    (source / deep).mkdir(0o700)
    (source / deep / ("f" * 40)).write_bytes(b"deep")
    (source / os.fsdecode(b"caf\xe9")).write_bytes(b"raw")
    (source / "link").symlink_to("/usr/bin/python3")
    (source / "z").write_bytes(b"shared")
    (source / "a").hardlink_to(source / "z")
    (source / "a").chmod(0o6755)
    os.utime(source / "a", ns=(TIME, TIME + 1))

    tree = imported(store, gnu_tar(source, "-z", f"--format={format}")).tree
    assert contents(store, tree) == {
        b"a": b"shared",
        b"caf\xe9": b"raw",
        deep.encode(): None,
        deep.encode() + b"/" + b"f" * 40: b"deep",
        b"link": b"-> /usr/bin/python3",
        b"z": b"shared",
    }
    top = store.tree(tree)
    assert [top[name].mode for name in (b"a", deep.encode(), b"link")] == [0o755, 0o700, 0o777]
    assert top[b"a"].mtime_ns == (TIME + 1 if format == "pax" else TIME // 10**9 * 10**9)
    assert (top[b"a"].link, top[b"z"].link) == (b"", b"a")


@pytest.mark.parametrize(
    "option", ["--format=gnu", *(f"--sparse-version={v}" for v in ("0.0", "0.1", "1.0"))]
)
def test_sparse_members_become_holes(store, tmp_path, option):
    (source := tmp_path / "source").mkdir()
    pieces = [b"start"]
    with open(source / "disk", "wb") as disk:
        disk.write(b"start")
        for _ in range(60):  # more than a header or a block has room for
            disk.seek(2**28, os.SEEK_CUR)
            disk.write(b"data")
            pieces += [2**28, b"data"]
        disk.truncate(disk.tell() + 2**20)

    tree = imported(store, gnu_tar(source, "--sparse", "--format=pax", option)).tree
    [(name, entry)] = store.walk(tree)
    with writing(store) as writer:
        assert (name, entry.size, entry.content) == (b"disk", *writer.add_content([*pieces, 2**20]))


def test_a_sparse_member_may_have_its_size_and_a_stand_in_name_in_records(store):
    """As GNU tar writes one that has 8 GiB of data, or a long name."""
    data = b"1\n3\n4\n".ljust(512, b"\0") + b"data"
    sparse = {"major": "1", "minor": "0", "name": "disk", "realsize": "9"}
    records = {f"GNU.sparse.{key}": value for key, value in sparse.items()} | {"path": "x", "size": "516"}
    tree = imported(store, tar_of(member("x", data, pax_headers=records), member("next", b"next"))).tree
    assert contents(store, tree) == {b"disk": b"\0\0\0data\0\0", b"next": b"next"}


def test_labels_and_global_headers_are_understood(store, tmp_path):
    (tmp_path / "source/d").mkdir(parents=True)
    data = gnu_tar(tmp_path / "source", "--format=gnu", "--label=backup")
    assert contents(store, imported(store, data).tree) == {b"d": None}
    data = tar_of(tarfile.TarInfo.create_pax_global_header({"comment": "commit", "mtime": "7"}), member("a"))
    assert store.tree(imported(store, data).tree)[b"a"].mtime_ns == 7 * 10**9


def test_the_first_name_in_a_walk_leads_its_hard_links(store):
    data = tar_of(member("z", b"1"), link_member("a.b", "./z"), link_member("a/b", "a.b"), member("m", b"1"))
    assert links(store, imported(store, data).tree) == {b"a/b": b"", b"a.b": b"a/b", b"m": b"", b"z": b"a/b"}


def test_a_later_member_replaces_one_name_only(store):
    first = member("a", b"old"), link_member("b", "a"), link_member("c", "a"), symlink_member("s", "a")
    tree = imported(store, tar_of(*first, member("a", b"new"), member("s", b"file"))).tree
    assert contents(store, tree) == {b"a": b"new", b"b": b"old", b"c": b"old", b"s": b"file"}
    assert links(store, tree) == {b"a": b"", b"b": b"", b"c": b"b", b"s": b""}


def test_devices_and_pipes_are_skipped_and_the_first_listed(store):
    pipes = (member(f"./run/{number}", type=tarfile.FIFOTYPE) for number in range(150))
    archive = imported(store, tar_of(member("null", type=tarfile.CHRTYPE), *pipes))
    assert archive.skipped[:2] == [Skipped(path=path, reason="special") for path in ("null", "run/0")]
    assert (len(archive.skipped), contents(store, archive.tree)) == (100, {b"run": None})
    assert imported(store, zip_of({"pipe": b""}, mode=stat.S_IFIFO | 0o600)).skipped[0].path == "pipe"


@pytest.mark.parametrize(
    ("text", "mtime_ns"), [("1e999999999", 2**63 - 1), ("-99999999999999", -(2**63)), ("-1.25", -1250000000)]
)
def test_times_are_exact_or_clamped(store, text, mtime_ns):
    tree = imported(store, tar_of(member("a", pax_headers={"mtime": text}))).tree
    assert store.tree(tree)[b"a"].mtime_ns == mtime_ns


def test_a_folder_may_be_described_after_what_it_holds(store):
    archive = imported(store, tar_of(member("a/b/c", b"abc"), folder_member("a", mode=0o2700)))
    assert [entry.mode for _, entry in store.walk(archive.tree)] == [0o700, 0o755, 0o644]
    assert (archive.entries, archive.bytes) == (3, 3)


@pytest.mark.parametrize("name", ["PK\3\4", "BZh91AY", "--x"])
def test_a_tar_is_one_whatever_its_first_name(store, name):
    assert imported(store, tar_of(member(name))).format == "tar"


def test_compressed_streams_may_come_in_parts(store):
    content = random.Random(0).randbytes(2**18) + bytes(2**20) + b"text" * 2**18
    plain = tar_of(member("a", content))
    parts = plain[:100], b"", plain[100:]
    skippable = struct.pack("<LL", 0x184D2A50, 4) + b"skip"
    long = zstandard.ZstdCompressionParameters(window_log=28)
    streamed = zstandard.ZstdCompressor(compression_params=long).compressobj()
    for data in (
        b"".join(map(gzip.compress, parts)) + bytes(999),
        b"".join(skippable + zstandard.compress(part) for part in parts),
        streamed.compress(plain) + streamed.flush(),
    ):
        assert contents(store, imported(store, data).tree) == {b"a": content}


@pytest.mark.parametrize("method", ["STORED", "DEFLATED"])
def test_zips_are_read_in_each_common_method(store, method):
    files = {"d/": b"", "d/a": b"text" * 2**18, "d/empty": b""}
    tree = imported(store, zip_of(files, method=getattr(zipfile, f"ZIP_{method}"))).tree
    assert contents(store, tree) == {b"d": None, b"d/a": files["d/a"], b"d/empty": b""}
    assert [entry.mode for _, entry in store.walk(tree)] == [0o755, 0o644, 0o644]


def test_a_zip_may_list_its_root_as_a_slash(store):
    assert contents(store, imported(store, zip_of({"/": b"", "a": b"a"})).tree) == {b"a": b"a"}


def test_zip64_fields_are_read(store, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    data = zip_of({"a": b"a" * 100, "b": b"b" * 100})
    assert contents(store, imported(store, data).tree) == {b"a": b"a" * 100, b"b": b"b" * 100}


def test_a_zip_from_unix_keeps_modes_times_and_backslashes(store):
    extra = struct.pack("<HHBl", 0x5455, 5, 1, -5)
    tree = imported(store, zip_of({"a\\b": b"x"}, mode=stat.S_IFREG | 0o4750, extra=extra)).tree
    [(name, entry)] = store.walk(tree)
    assert (name, entry.mode, entry.mtime_ns) == (b"a\\b", 0o750, -5 * 10**9)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("gbk", ["报告.txt"]),
        ("gbk", ["目录\\", "目录\\项目说明.txt", "目录\\乗客名单.txt"]),
        ("cp932", ["ソフト\\予定表.txt", "ソフト\\表示.txt"]),
        ("cp949", ["새 폴더\\보고서.txt"]),
        ("big5", ["新增資料夾\\測試功能.txt"]),
        ("cp866", ["Документы\\Отчёт.txt"]),
        ("cp437", ["café.txt", "Größe\\Müller.txt"]),
        ("cp850", ["configuração\\Ødegård.txt"]),
    ],
)
def test_names_in_a_code_page_are_decoded_and_the_choice_is_reported(store, encoding, names):
    archive = imported(store, zip_of({name.encode(encoding): b"" for name in names}))
    expected = {name.replace("\\", "/").rstrip("/").encode() for name in names}
    assert contents(store, archive.tree).keys() - archive.implied == expected
    [note] = archive.notes
    assert note.endswith(encoding)


def test_names_that_are_stated_or_valid_utf8_need_no_guess(store):
    def stating(raw, name):
        field = b"\1" + struct.pack("<L", zlib.crc32(raw)) + name.encode()
        return struct.pack("<HH", 0x7075, len(field)) + field

    for data in (
        zip_of({"报告": b""}),
        zip_of({"报告".encode(): b""}),
        zip_of({b"\xff?": b""}, extra=stating(b"\xff?", "报告")),
        zip_of({"报告".encode(): b""}, extra=stating(b"before a rename", "stale")),
    ):
        archive = imported(store, data)
        assert (contents(store, archive.tree), archive.notes) == ({"报告".encode(): b""}, [])


def test_utf8_names_stay_beside_guessed_ones(store):
    data = zip_of({"数据".encode(): b"", "café": b"", "项目说明".encode("gbk"): b""})
    assert {*map(bytes.decode, store.tree(imported(store, data).tree))} == {"数据", "café", "项目说明"}


def test_the_finders_folder_is_left_out_with_a_note(store):
    archive = imported(store, zip_of({"a": b"a", "__MACOSX/": b"", "__MACOSX/._a": b"fork"}))
    assert contents(store, archive.tree) == {b"a": b"a"}
    assert "__MACOSX" in archive.notes[0]


@pytest.mark.parametrize("format", ["tar.gz", "tar.zst", "zip"])
def test_progress_is_frequent_however_well_it_packs_and_can_cancel(store, format):
    zeros = bytes(2**24)
    compress = gzip.compress if format == "tar.gz" else zstandard.compress
    data = zip_of({"a": zeros}) if format == "zip" else compress(tar_of(member("a", zeros)))
    done = []

    def cancel(size):
        raise InterruptedError

    with writing(store) as writer:
        read(writer, io.BytesIO(data), ROOMY, done.append)
        with pytest.raises(InterruptedError):
            read(writer, io.BytesIO(data), ROOMY, cancel)
    assert sum(done) == len(data)
    assert len(done) >= 64
