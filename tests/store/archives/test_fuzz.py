"""Damaged archives, for both readers: the store's for an import, and the guest's for a folder's upload."""

import bz2
import gzip
import io
import lzma
import os
import shutil
import tarfile
import zipfile
from contextlib import suppress

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from roost.errors import RoostError
from roost.guest.archive import unpack
from roost.guest.faults import Fault
from roost.store.archives.importing import Limits
from roost.store.chunks import BLOCK
from tests.store.archives import kit
from tests.store.archives.kit import FORMATS, contents, exported, file, imported, patched, symlink, tree_of
from tests.support.fuzzing import damaged, fuzz, memory_within

LIMITS = Limits(max_bytes=2**24, max_entries=100)
WORDS = [
    *(bytes([each]) for each in b"SxgLK125/9"),
    b"../",
    b"-1",
    b"-512",
    b"7" * 11,
    b"\xff" * 10 + b"\xfc\0",
]

names = st.binary(min_size=1, max_size=6).filter(lambda name: not {*b"/\0"} & {*name} and name.strip(b"."))
leaves = st.builds(symlink, names) | st.lists(st.binary(max_size=9) | st.just(BLOCK), max_size=3).map(
    lambda pieces: file(*pieces)
)


@pytest.fixture(scope="module")
def samples(store):
    entries = {
        b"d/" + b"\xff" * 120: file(b"text" * 20),
        b"holes": file(BLOCK, b"end"),
        b"link": file(b"text" * 20, link=b"d/" + b"\xff" * 120),
        b"symlink": symlink(b"d"),
    }
    tree, old_names = tree_of(store, entries), {"报告".encode("gbk"): b"text" * 20}
    long_name = tarfile.TarInfo("e/" + "n" * 120).tobuf(tarfile.GNU_FORMAT)
    tars = [exported(store, tree, "tar"), kit.tar_of(kit.member("a", b"text"), long_name)]
    zips = [kit.zip_of(old_names, method=method) for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)]
    return st.sampled_from(tars), st.sampled_from([*zips, exported(store, tree, "zip")])


def with_checksums(tar):
    """So that damage gets past them, to the code that reads the fields."""
    for at in range(0, len(tar) - 511, 512):
        if tar[at + 257 : at + 262] == b"ustar":
            block = patched(tar[at : at + 512], 148, b" " * 8)
            tar = patched(tar, at + 148, b"%06o\0 " % sum(block))
    return tar


def damaged_tars(tars, *compressors):
    """Before they were compressed, or after."""
    inside, compress = damaged(tars, WORDS).map(with_checksums), st.sampled_from(compressors)
    before, sound = (st.builds(lambda how, tar: how(tar), compress, each) for each in (inside, tars))
    return st.one_of(inside, before, damaged(sound))


@fuzz(70)
@given(st.data())
def test_an_import_is_within_its_limits_or_refused(store, samples, draws):
    tars, zips = samples
    data = draws.draw(damaged(zips, WORDS) | damaged_tars(tars, bytes, gzip.compress, zstandard.compress))
    with suppress(RoostError):
        with memory_within(64 * 2**20):
            archive = imported(store, data, LIMITS)
        assert archive.bytes <= LIMITS.max_bytes
        assert not any({b"", b".", b".."} & {*path.split(b"/")} for path, _ in store.walk(archive.tree))


@fuzz(15)
@given(st.dictionaries(names, leaves, max_size=4), st.sampled_from(FORMATS))
def test_an_export_is_imported_as_it_was(store, entries, format):
    tree = tree_of(store, {b"in/" + name: leaf for name, leaf in entries.items()})
    assert contents(store, imported(store, exported(store, tree, format)).tree) == contents(store, tree)


@fuzz(70)
@given(st.data())
def test_an_upload_stays_in_its_folder_and_a_refused_one_changes_nothing(
    samples, tmp_path_factory, monkeypatch, draws
):
    def admit(size, files):
        if size > LIMITS.max_bytes:
            raise Fault("no_space", "it is over the quota")

    monkeypatch.setattr("roost.guest.archive.sync_file_system", lambda folder: None)  # it is the whole disk's
    data = draws.draw(damaged_tars(samples[0], bytes, gzip.compress, bz2.compress, xz))
    (folder := (outer := tmp_path_factory.getbasetemp() / "uploads") / "a/b/in").mkdir(parents=True)
    try:
        with memory_within(64 * 2**20):
            unpack(io.BufferedReader(io.BytesIO(data)), str(folder), admit)
    except Fault:
        assert not os.listdir(folder)
    finally:
        beside = [os.listdir(each) for each in folder.parents[:3]]
        shutil.rmtree(outer)
    assert beside == [["in"], ["b"], ["a"]]


def xz(data):
    return lzma.compress(data, preset=0)


def with_size(header, size):
    return with_checksums(
        patched(header, 124, size.to_bytes(12, signed=True) if size < 0 else b"%011o" % size)
    )


SOUND = kit.member("a", b"text")
BAD_UPLOADS = {
    "a size that leads back": kit.tar_of(SOUND, with_size(kit.member("b"), -512)),
    "a huge header": gzip.compress(with_size(kit.member("b", type=tarfile.XHDTYPE), 2**33 - 1)),
    "headers without end": kit.member("b", b"8 a=bcd\n", type=tarfile.XHDTYPE) * 900 + kit.tar_of(SOUND),
    "a wrong checksum": patched(gzip.compress(kit.tar_of(SOUND) + bytes(10_000)), -8, b"1234"),
    "a map beyond its data": kit.tar_of(
        SOUND, kit.member("b", pax_headers={"GNU.sparse.map": "0,90000", "GNU.sparse.size": "90000"})
    ),
    "a long path": kit.tar_of(SOUND, kit.member("/".join(["n" * 250] * 20))),
    "a long target": kit.tar_of(SOUND, kit.symlink_member("b", "n" * 5000)),
}


@pytest.mark.parametrize("data", BAD_UPLOADS.values(), ids=BAD_UPLOADS)
def test_an_upload_that_tarfile_would_believe_is_refused(data, tmp_path):
    with pytest.raises(Fault, match="refused"), memory_within(32 * 2**20):
        unpack(io.BufferedReader(io.BytesIO(data)), str(tmp_path))
    assert not os.listdir(tmp_path)
