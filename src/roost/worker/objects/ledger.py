"""What was last exchanged between an S3 mount's folder and its prefix. It lies outside the folder."""

import os
from pathlib import Path
from typing import Self

from roost.guest.drafts import sync_folder
from roost.schema.base import Model

Stamp = tuple[int, int, int]
"""A file's size, mtime and inode. Its ctime also moves for reasons that S3 knows nothing of."""


class Exchanged(Model):
    etag: str
    stamp: Stamp


class Ledger(Model):
    url: str
    writable: bool
    filling: bool = False
    """The folder holds nothing that the prefix lacks, and may be thrown away."""
    unsent: str | None = None
    """Something in the folder that cannot be an object, and so exists nowhere else."""
    keys: dict[str, Exchanged]

    @classmethod
    def of(cls, folder: Path) -> Self | None:
        try:
            return cls.model_validate_json(file_of(folder).read_bytes())
        except FileNotFoundError:
            return None

    def store(self, folder: Path) -> None:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with (draft := folder.with_suffix(".new")).open("w", encoding="utf-8") as file:
            file.write(self.model_dump_json())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(file_of(folder))
        sync_folder(str(folder.parent))


def file_of(folder: Path) -> Path:
    return folder.with_suffix(".json")
