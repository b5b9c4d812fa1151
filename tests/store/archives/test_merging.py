import io

import pytest

from roost.errors import Conflict
from roost.store import trees
from roost.store.archives.importing import merge, read
from roost.store.writer import writing
from tests.store.archives.kit import (
    ROOMY,
    contents,
    file,
    folder,
    folder_member,
    link_member,
    links,
    member,
    symlink,
    symlink_member,
    tar_of,
    tree_of,
)

EXISTING = {b"d": folder(0o700), b"d/kept": file(b"kept"), b"f": file(b"old"), b"s": symlink(b"d")}


def merged(store, existing, *members):
    onto = tree_of(store, existing)
    with writing(store) as writer:
        tree = merge(writer, onto, read(writer, io.BytesIO(tar_of(*members)), ROOMY, lambda done: None))
        writer.finish()
    return tree


def test_files_and_symlinks_replace_each_other_and_folders_merge(store):
    tree = merged(store, EXISTING, member("d/e/new", b"new"), symlink_member("f", "d"), member("s", b"file"))
    assert contents(store, tree) == {
        b"d": None,
        b"d/e": None,
        b"d/e/new": b"new",
        b"d/kept": b"kept",
        b"f": b"-> d",
        b"s": b"file",
    }
    assert trees.totals(store.tree(tree)) == (11, 6)


def test_only_a_folder_that_the_archive_describes_changes_its_mode(store):
    assert store.tree(merged(store, EXISTING, member("d/new")))[b"d"].mode == 0o700
    assert store.tree(merged(store, EXISTING, folder_member("d", mode=0o750)))[b"d"].mode == 0o750


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        (member("d"), "`d` is a folder"),
        (symlink_member("d", "f"), "`d` is a folder"),
        (member("f/inner"), "`f` is a file"),
        (member("s/inner"), "`s` is a symlink"),
        (folder_member("s"), "`s` is a symlink"),
    ],
    ids=[
        "file over folder",
        "symlink over folder",
        "inside a file",
        "inside a symlink",
        "folder over symlink",
    ],
)
def test_a_folder_on_one_side_only_is_a_conflict(store, new, reason):
    with pytest.raises(Conflict, match=reason) as caught:
        merged(store, EXISTING, new)
    assert "mode replace" in caught.value.hint


def test_hard_links_outlive_their_first_name(store):
    existing = {b"a": file(b"old")} | {name: file(b"old", link=b"a") for name in (b"b", b"c", b"d")}
    tree = merged(store, existing, member("a", b"new"), link_member("b", "a"))
    assert links(store, tree) == {b"a": b"", b"b": b"a", b"c": b"", b"d": b"c"}
    assert contents(store, tree) == {b"a": b"new", b"b": b"new", b"c": b"old", b"d": b"old"}
