"""How each folder of a copy looked when it was last read, so that unchanged files are not read again.

A row states a fact that stays true: with this listing, the files had this content. So rows need not commit
with the head, and losing the file only costs time.
"""

import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

_SCHEMA = """
PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA cache_size=-256;
CREATE TABLE IF NOT EXISTS folders (path BLOB PRIMARY KEY, records BLOB, tree BLOB, linked INTEGER)
"""
_BENEATH = "path >= ? AND path < ?"
_UNWRITTEN_BYTES = 2 * 2**20


class Row(NamedTuple):
    records: bytes
    tree: bytes
    linked: bool
    """Some file in it has several names."""


class StatIndex:
    """Keys are a root's name and a folder's path, each ending in a slash."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._connection: sqlite3.Connection | None = None
        self._unwritten: list[tuple[bytes, bytes, bytes, bool]] = []
        self._unwritten_size = 0
        self.lost = False
        """It broke, and was begun anew."""

    def get(self, key: bytes) -> Row | None:
        found = self._execute("SELECT records, tree, linked FROM folders WHERE path = ?", [key])
        return Row(*found[0]) if found else None

    def has_links(self, key: bytes) -> bool:
        return bool(self._execute(f"SELECT 1 FROM folders WHERE {_BENEATH} AND linked LIMIT 1", _span(key)))

    def put(self, key: bytes, row: Row) -> None:
        self._unwritten.append((key, *row))
        self._unwritten_size += len(key) + len(row.records) + len(row.tree)
        if self._unwritten_size >= _UNWRITTEN_BYTES:
            self.write()

    def drop(self, key: bytes) -> None:
        """A folder, and those beneath it."""
        self._execute(f"DELETE FROM folders WHERE {_BENEATH}", _span(key))

    def write(self) -> None:
        rows, self._unwritten, self._unwritten_size = self._unwritten, [], 0
        try:
            if rows:
                self._connect().executemany("INSERT OR REPLACE INTO folders VALUES (?, ?, ?, ?)", rows)
            if self._connection:
                self._connection.commit()
        except sqlite3.Error:
            self.erase()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def erase(self) -> None:
        self.close()
        self.lost = True
        for file in self._file.parent.glob(f"{self._file.name}*"):
            file.unlink(missing_ok=True)

    def _execute(self, statement: str, values: Sequence[bytes]) -> list[Any]:
        try:
            return (
                self._connect().execute(statement, values).fetchall()
                if self._connection or self._file.exists()
                else []
            )
        except sqlite3.Error:
            self.erase()
            return []

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            self._connection = sqlite3.connect(self._file, check_same_thread=False)
            self._connection.executescript(_SCHEMA)
        return self._connection


def _span(key: bytes) -> list[bytes]:
    return [key, key[:-1] + b"0"]  # the byte after a slash
