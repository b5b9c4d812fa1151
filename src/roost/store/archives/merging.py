"""Laying an archive's tree over another."""

from collections.abc import Iterator, Set

from msgspec.structs import replace

from roost.errors import Conflict
from roost.store import trees
from roost.store.archives.refusals import UNCHANGED, named
from roost.store.editor import Editor
from roost.store.trees import Entry, File, Folder, Id, Symlink, Tree, Trees
from roost.store.writer import Writer


def lay_over(writer: Writer, onto: Id, tree: Id, implied: Set[bytes]) -> Id:
    replaced: set[bytes] = set()

    def merged(below: Id, above: Id, at: bytes) -> Tree:
        entries = dict(writer.tree(below))
        for name, new in writer.tree(above).items():
            path, old = trees.join(at, name), entries.get(name)
            if isinstance(old, Folder) and isinstance(new, Folder):
                described = old if path in implied else new
                new = writer.add_folder(merged(old.tree, new.tree, path), described.mode, described.mtime_ns)
            elif old is not None and (isinstance(old, Folder) or isinstance(new, Folder)):
                raise Conflict(
                    f"{named(path)} is a {_kind(old)}, and the archive has a {_kind(new)} there",
                    hint=f"{UNCHANGED}; move it away first, or import with mode replace",
                )
            elif isinstance(old, File):
                replaced.add(path)
            entries[name] = new
        return entries

    result = writer.add_tree(merged(onto, tree, b""))
    return _relinked(writer, onto, result, replaced) if replaced else result


def _relinked(writer: Writer, before: Id, after: Id, replaced: Set[bytes]) -> Id:
    """The other names of a file whose first name was replaced stay links of each other."""
    editor, heirs = Editor(writer, after), dict[bytes, bytes]()
    for path, file in _links(writer, before, b""):
        if file.link in replaced and path not in replaced:
            editor.put(path, replace(file, link=heirs.get(file.link, b"")))
            heirs.setdefault(file.link, path)
    return editor.save()


def _links(source: Trees, tree: Id, at: bytes) -> Iterator[tuple[bytes, File]]:
    for name, entry in source.tree(tree).items():
        if isinstance(entry, Folder):
            yield from _links(source, entry.tree, trees.join(at, name))
        elif isinstance(entry, File) and entry.link:
            yield trees.join(at, name), entry


def _kind(entry: Entry) -> str:
    return "folder" if isinstance(entry, Folder) else "symlink" if isinstance(entry, Symlink) else "file"
