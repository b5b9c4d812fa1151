"""Packs and trees, as a damaged disk or bucket might hand them back."""

from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from roost.errors import Corrupt
from roost.store import packs, trees
from roost.store.trees import File, Folder, Symlink
from tests.support.fuzzing import damaged, fuzz, memory_within

ids, sizes = st.binary(min_size=32, max_size=32), st.integers(0, 2**63 - 1)
stamp = st.integers(0, 0o7777), st.integers(-(2**63), 2**63 - 1)
entries = (
    st.builds(File, *stamp, sizes, st.lists(ids | sizes, max_size=3).map(tuple), st.binary(max_size=5))
    | st.builds(Symlink, *stamp, st.binary(min_size=1, max_size=5))
    | st.builds(Folder, *stamp, ids, sizes, sizes)
)
folders = st.dictionaries(st.binary(min_size=1, max_size=5), entries, max_size=4)
blob_lists = st.lists(st.binary(max_size=60) | st.just(b"text" * 200), min_size=1, max_size=4)


def pack_of(blobs):
    draft = packs.Draft()
    for blob in blobs:
        draft.add(trees.identify(blob), packs.compressor().compress(blob))
    return bytes(draft.finish())


def opened(pack, slot):
    return packs.Opener().open(slot.id, pack[slot.start : slot.start + slot.length], "")


@fuzz(20)
@given(folders)
def test_a_tree_has_one_encoding_and_is_read_back_from_it(tree):
    assert trees.decode(blob := trees.encode(tree)) == tree
    assert blob == trees.encode(dict(reversed(tree.items())))


@fuzz(50)
@given(damaged(folders.map(trees.encode), [b"\xdd", b"\xdf", b"\xc6", b"\xa1\xff", b"\x91" * 5000]))
def test_any_bytes_are_a_tree_or_corrupt(blob):
    with memory_within(2**20), suppress(Corrupt):
        tree = trees.decode(blob)
        assert trees.decode(trees.encode(tree)) == tree


@fuzz(20)
@given(blob_lists)
def test_a_pack_describes_itself(blobs):
    pack = pack_of(blobs)
    assert [opened(pack, slot) for slot in packs.table(pack)] == blobs


@fuzz(70)
@given(blob_lists, st.data())
def test_a_damaged_pack_gives_what_was_put_in_or_nothing(blobs, draws):
    slots = packs.table(pack := pack_of(blobs))
    pack = draws.draw(damaged(st.just(pack), [b"\xa0\xff\xff\xff\x3f"]))
    assert packs.table(pack) in (None, slots)
    for slot, blob in zip(slots, blobs, strict=True):
        with memory_within(32 * 2**20), suppress(Corrupt):
            assert opened(pack, slot) == blob


def test_any_files_add_up_to_a_size_that_can_be_stored():
    tree = {bytes([name]): File(0, 0, 2**60 - 1, (2**60 - 1,)) for name in range(20)}
    folder = Folder(0, 0, trees.EMPTY, *trees.totals(tree))
    assert trees.decode(trees.encode({b"all": folder}))[b"all"].size == 2**63 - 1
