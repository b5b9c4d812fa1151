"""What is remembered of a stream of output, however long it grows."""

from __future__ import annotations

import os

from .channels import write_all

KEPT = 256 * 1024
"""How much memory holds of the head, and again of the tail."""
_LOG_FROM = 8 * 1024
_LOG_CAP = 16 * 2**20


class Output:
    """The head and the tail stay in memory. Output long enough for a reader to cut also goes to a log."""

    def __init__(self, log_path: str) -> None:
        self.size = 0
        self._head = bytearray()
        self._tail = bytearray()
        self._log_path = log_path
        self._log: int | None = None
        self._logging = True
        self.logged = 0

    @property
    def log(self) -> str | None:
        """The file that holds the first `logged` bytes."""
        return self._log_path if self.logged else None

    @property
    def weight(self) -> int:
        return len(self._head) + len(self._tail) + self.logged // 8

    def append(self, data: bytes) -> None:
        if self._logging and self.size + len(data) > _LOG_FROM:
            self._write_log(data if self.logged else bytes(self._head) + data)
        room = KEPT - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[:-KEPT]
        self.size += len(data)

    def since(self, offset: int) -> list[tuple[int, bytes]]:
        """What is left of all from `offset` on, as pieces with their offsets."""
        pieces = []
        for start, part in ((0, self._head), (self.size - len(self._tail), self._tail)):
            if rest := part[max(offset - start, 0) :]:
                pieces.append((max(offset, start), bytes(rest)))
        return pieces

    def close(self) -> None:
        self._logging = False
        if self._log is not None:
            os.close(self._log)
            self._log = None

    def discard(self) -> None:
        if self.log:
            try:  # noqa: SIM105 - contextlib is slow to import
                os.unlink(self.log)
            except OSError:
                pass

    def _write_log(self, data: bytes) -> None:
        data = data[: _LOG_CAP - self.logged]
        try:
            if self._log is None:
                os.makedirs(os.path.dirname(self._log_path), exist_ok=True)
                self._log = os.open(self._log_path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644)
            write_all(self._log, data)
        except OSError:  # a full disk costs the log, not the command
            self.close()
            return
        self.logged += len(data)
        if self.logged == _LOG_CAP:
            self.close()
