"""Trees that a guest makes up. The bounds are scaled down, so that little is needed to reach them."""

import stat

import pytest

from roost.errors import TooLarge
from roost.guest.treewire import FOUND, PIECE
from roost.sandbox.trees import Listed, Stat, record
from roost.store import trees
from roost.store.writer import writing
from roost.worker.copies.builder import Builder, Policy
from roost.worker.copies.statindex import StatIndex
from tests.store.conftest import store  # noqa: F401
from tests.support.fuzzing import memory_within

FOLDER = Stat(stat.S_IFDIR | 0o755, 0, 0, 0, 0, 0, b"")


@pytest.fixture
def build(store, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr("roost.worker.copies.builder._BATCH_WEIGHT", 2**19)
    for bound in ("writer._HELD_TREE_BYTES", "writer._BATCH_BYTES", "store._CACHED_BYTES"):
        monkeypatch.setattr(f"roost.store.{bound}", 2**17)
    monkeypatch.setattr("roost.worker.copies.statindex._UNWRITTEN_BYTES", 2**17)

    def build(reports, base=trees.EMPTY, max_weight=2**19):
        policy = Policy(home=False, whole=True, max_weight=max_weight, postpone=lambda path, size: False)
        with writing(store) as writer:
            builder = Builder(None, writer, StatIndex(tmp_path / "index"), base, policy, lambda amount: None)
            root = builder.build(reports)
            writer.finish()
        return root

    return build


def listed(path, folders=()):
    """With 100 kB of symlinks."""
    link = Stat(stat.S_IFLNK | 0o777, 0, 0, 0, 0, 0, path.ljust(1000, b"x"))
    links = {b"link%d" % number: link for number in range(100)}
    entries = dict.fromkeys(folders, FOLDER) | links
    return Listed(path, 0o755, 0, b"".join(record(*each) for each in entries.items()))


def test_memory_does_not_grow_with_the_number_of_wide_folders(build, store):  # noqa: F811
    names = [b"%03d" % number for number in range(200)]
    with memory_within(6 * 2**20):
        root = build(listed(path, () if path else names) for path in (b"", *names))
    assert sum(1 for _ in store.walk(root)) == 200 + 201 * 100


def test_a_file_that_came_with_another_folder_is_not_taken_for_this_ones(build):
    file = Stat(stat.S_IFREG | 0o644, 0, 0, 0, 0, 0, b"")
    answer = FOUND + record(b"", file) + PIECE.pack(0)
    assert build([Listed(b"", 0o755, 0, record(b"f", file), {b"f": answer})]) != trees.EMPTY
    with pytest.raises(AttributeError, match="'open'"):  # it turns to the guest, and there is none
        build([Listed(b"", 0o755, 0, record(b"f", file), {b"unlisted/f": answer})])


def test_wide_folders_within_one_another_are_refused(build):
    with pytest.raises(TooLarge, match="too many entries"):
        build(listed(b"/".join([b"in"] * depth), [b"in"]) for depth in range(10))


def test_nor_can_they_be_built_up_from_within_one_save_at_a_time(build):
    paths = [b"/".join([b"in"] * depth) for depth in range(10)]
    root = build(Listed(path, 0o755, 0, record(b"in", FOLDER)) for path in paths)
    for path in paths[:-5:-1]:
        root = build([listed(path, [b"in"])], root)
    with pytest.raises(TooLarge, match="max_folder_mb"):
        build([listed(paths[-5], [b"in"])], root)


def test_a_tree_that_is_too_wide_already_can_be_saved_while_it_grows_no_wider(build, store):  # noqa: F811
    root = build([listed(b"", [b"in"]), listed(b"in")])
    assert build([listed(b"", [b"in"]), listed(b"in")], root, max_weight=1000) == root
    with pytest.raises(TooLarge):
        build([listed(b"in", [b"more"])], root, max_weight=1000)
    assert len([*store.walk(build([Listed(b"in", 0o755, 0, b"")], root, max_weight=1000))]) == 101


def test_entries_can_move_up_from_a_folder_that_is_as_wide_as_may_be(build, store):  # noqa: F811
    root = build([Listed(b"", 0o755, 0, record(b"in", FOLDER)), listed(b"in")], max_weight=106_000)
    root = build([listed(b"", [b"in"]), Listed(b"in", 0o755, 0, b"")], root, max_weight=106_000)
    assert len(store.tree(root)) == 101


def test_a_walk_of_the_store_does_not_read_all_wide_folders_ahead(build, store):  # noqa: F811
    names = [b"%03d" % number for number in range(200)]
    root = build(listed(path, () if path else names) for path in (b"", *names))
    store.forget_cached()
    with memory_within(2 * 2**20):
        assert sum(1 for _ in store.walk(root)) == 200 + 201 * 100
