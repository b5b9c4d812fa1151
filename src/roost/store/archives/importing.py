"""From an archive to a tree.

An archive is hostile until shown otherwise. Reading one only adds blobs, which are garbage until a record
names the tree, so a refusal at its last byte has still changed nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import IO

from roost.schema.snapshots import ArchiveFormat, Skipped
from roost.store import trees
from roost.store.archives.layout import Layout
from roost.store.archives.merging import lay_over
from roost.store.archives.refusals import Budget
from roost.store.archives.tar_reading import read_tar
from roost.store.archives.upload import Upload, detect
from roost.store.archives.zip_reading import read_zip
from roost.store.trees import Id
from roost.store.writer import Writer

_Path = bytes  # within Archive, a field hides the type's own name


@dataclass(frozen=True)
class Limits:
    max_bytes: int
    """Holes count, and so do each name of a hard link and a file that a later one replaces."""
    max_entries: int
    """Implied folders count, and so do members that are skipped or replaced."""


@dataclass(frozen=True)
class Archive:
    tree: Id
    format: ArchiveFormat
    entries: int
    """Of the tree, as `bytes` is."""
    bytes: int
    skipped: list[Skipped]
    """The first 100."""
    notes: list[str]
    implied: frozenset[_Path]
    """The folders that appear only in the names of what they hold."""


def read(writer: Writer, file: IO[bytes], limits: Limits, advance: Callable[[int], None]) -> Archive:
    """`advance` is told of each further stretch of `file` that was read, often of 0 bytes. It may raise."""
    upload, budget = Upload(file, advance), Budget(limits.max_bytes, limits.max_entries)
    layout, notes = Layout(writer, budget), []
    if (format := detect(upload)) == "zip":
        notes = read_zip(upload, layout, budget)
    else:
        read_tar(upload, format, layout, budget)
    tree = layout.save(upload.report)
    upload.report(finished=True)
    size, entries = trees.totals(writer.tree(tree))
    return Archive(tree, format, entries, size, layout.skipped, notes, frozenset(layout.implied))


def merge(writer: Writer, onto: Id, archive: Archive) -> Id:
    """`onto` with the archive laid over it. Raises Conflict where just one of them has a folder."""
    return lay_over(writer, onto, archive.tree, archive.implied)
