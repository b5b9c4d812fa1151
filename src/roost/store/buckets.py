"""Where packs lie: a folder, or a prefix in S3."""

import errno
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from roost.errors import NoSpace, StoreUnavailable
from roost.guest.drafts import sync_folder

_PARTIAL = ".partial"


class Missing(Exception):
    """The bucket answered, and has no such object."""


class Bucket(Protocol):
    """Any call may raise StoreUnavailable, and `put` NoSpace."""

    url: str

    def put(self, key: str, data: bytes | bytearray) -> None:
        """Durable on return. After a failure the object is whole or absent, and `sizes` shows any remains."""

    def get(self, key: str) -> bytes: ...

    def ranges(self, key: str, spans: Sequence[range]) -> list[bytes]:
        """A span past the object's end comes back short."""

    def sizes(self, prefix: str) -> dict[str, int]:
        """The size of each object in the folder `prefix`, by key."""

    def delete(self, key: str) -> None:
        """One that is absent is no error."""


class Disk:
    """Not obstore's LocalStore, which does not wait for the disk."""

    def __init__(self, folder: Path, keep_free: int) -> None:
        self.url = str(folder)
        self._folder = folder
        self._keep_free = keep_free

    def put(self, key: str, data: bytes | bytearray) -> None:
        file = os.path.join(self._folder, key)  # each checkpoint waits for this, and pathlib is slow
        partial, folder = file + _PARTIAL, os.path.dirname(file)
        with self._translating():
            _make(folder)
            if shutil.disk_usage(folder).free - len(data) < self._keep_free:
                raise OSError(errno.ENOSPC, "")
            try:
                with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as stream:
                    stream.write(data)
                    stream.flush()
                    os.fsync(stream.fileno())
                os.replace(partial, file)
            except OSError:
                with suppress(OSError):
                    os.unlink(partial)
                raise
            sync_folder(folder)

    def get(self, key: str) -> bytes:
        with self._translating(reading=True):
            return (self._folder / key).read_bytes()

    def ranges(self, key: str, spans: Sequence[range]) -> list[bytes]:
        with self._translating(reading=True), open(self._folder / key, "rb", buffering=0) as file:
            return [os.pread(file.fileno(), len(span), span.start) for span in spans]

    def sizes(self, prefix: str) -> dict[str, int]:
        found = {}
        with self._translating():
            for file in (self._folder / prefix).glob("*"):
                with suppress(FileNotFoundError):
                    found[f"{prefix}/{file.name}"] = file.stat().st_size
        return found

    def delete(self, key: str) -> None:
        with self._translating():
            (self._folder / key).unlink(missing_ok=True)

    @contextmanager
    def _translating(self, *, reading: bool = False) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if reading and error.errno == errno.ENOENT:
                raise Missing from error
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise NoSpace(
                    f"the disk that holds the store at {self.url} is full",
                    hint="delete snapshots or workspaces and run `roost gc`, or free space there",
                ) from error
            raise StoreUnavailable(
                f"cannot use the store at {self.url}: {error.strerror}", hint="check that folder and its disk"
            ) from error


def _make(folder: str) -> None:
    if not os.path.isdir(folder):
        _make(parent := os.path.dirname(folder))
        with suppress(FileExistsError):
            os.mkdir(folder, 0o700)
        sync_folder(parent)
