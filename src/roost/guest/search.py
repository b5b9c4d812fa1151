"""Searching inside files.

Left to itself, ripgrep takes GBK for broken UTF-8 and some UTF-16 for binary. So each file is sniffed, as for
reading. Ripgrep opens those in UTF-8 by itself, and is fed the others decoded, all as one stream.
"""

from __future__ import annotations

import os
from bisect import bisect_right
from contextlib import closing
from typing import TYPE_CHECKING

from . import matches
from .faults import Fault
from .files import open_file
from .lines import Text
from .listing import Selection, select
from .ripgrep import Complaint, OutOfTime, Ripgrep
from .sniffing import BOMS, Sniffed, sniff

if TYPE_CHECKING:
    from collections.abc import Generator, Iterator

    from .channels import Channel
    from .lean import Json
    from .matches import Line
    from .state import Guest

    Lines = Generator[Line, None, None]

MAX_RECODED = 5000
_BATCH = 50_000  # bytes of names on one command line


def grep(
    guest: Guest,
    channel: Channel,
    *,
    path: str,
    pattern: str,
    include: str,
    ignore_case: bool,
    context: int,
    limit: int,
    time_s: float,
) -> Json:
    """Ask the worker for the encodings of files that are not UTF-8, then send the first `limit` lines."""
    ripgrep = Ripgrep(guest, channel, time_s)
    # One thread keeps the files in order, so that the search can stop as soon as it has enough.
    arguments = [
        *matches.FORMAT,
        "--text",
        "--crlf",
        "--threads=1",
        "--line-buffered",
        f"--context={context}",
    ]
    arguments += ["--ignore-case" if ignore_case else "--case-sensitive", f"--regexp={pattern}"]
    _check_pattern(ripgrep, arguments)

    located = guest.tree.locate(path)
    if os.path.isdir(real := guest.tree.resolve(located)):
        selection = select(guest.tree, ripgrep, path, include)
    else:
        open_file(real).close()  # a file that the caller named is not skipped, but explained
        selection = Selection(guest.tree, os.path.dirname(located))
        selection.files.append(os.path.basename(located))

    search = _Search(channel, ripgrep, selection, arguments)
    found = search.first(limit, search.in_utf8())
    found += search.first(limit, search.in_others(search.ask_for_encodings(), context))
    if len(found) > limit:
        selection.stopped = selection.stopped or "matches"
    for line in sorted(found)[:limit]:
        channel.tell({**line._asdict(), "path": selection.path_of(line.path)})
    return selection.report()


class _Search:
    def __init__(
        self, channel: Channel, ripgrep: Ripgrep, selection: Selection, arguments: list[str]
    ) -> None:
        self._channel = channel
        self._ripgrep = ripgrep
        self._selection = selection
        self._arguments = arguments
        self._to_recode: dict[str, Sniffed] = {}

    def first(self, limit: int, lines: Lines) -> list[Line]:
        """Up to one more than `limit`, or as many as there is time for."""
        found = []
        try:
            with closing(lines):
                for line in lines:
                    found.append(line)
                    if len(found) > limit:
                        break
        except OutOfTime:
            self._selection.stopped = "time"
        return found

    def in_utf8(self) -> Lines:
        for batch in self._batches():
            with self._ripgrep.run(self._selection.folder, [*self._arguments, *batch]) as output:
                yield from matches.parse(output)

    def ask_for_encodings(self) -> dict[str, str]:
        """The encoding of each file that `in_utf8` has put aside."""
        for sniffed in self._to_recode.values():
            self._channel.tell(sniffed.as_json())
        self._channel.end()
        return dict(zip(self._to_recode, b"".join(self._channel.chunks()).decode().split()))

    def in_others(self, encodings: dict[str, str], context: int) -> Lines:
        if not encodings:
            return
        # Where in the stream each file begins, and each gap, which keeps context out of the next file.
        starts: list[int] = []
        names: list[str | None] = []

        def stream() -> Iterator[bytes]:
            number = 1
            for name, encoding in encodings.items():
                for owner, blocks in ((name, self._decoded(name, encoding)), (None, ["\n" * context])):
                    names.append(owner)
                    starts.append(number)
                    for block in blocks:
                        number += block.count("\n")
                        yield block.encode()

        with self._ripgrep.run("/", [*self._arguments, "--encoding=none", "-"], stream()) as output:
            for line in matches.parse(output):
                index = bisect_right(starts, line.number) - 1
                if name := names[index]:
                    yield line._replace(path=name, number=line.number - starts[index] + 1)

    def _batches(self) -> Iterator[list[str]]:
        batch, size = [], 0
        for name in filter(self._is_plain, self._selection.files):
            batch.append(f"./{name}")
            if (size := size + len(os.fsencode(name)) + 16) > _BATCH:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _is_plain(self, name: str) -> bool:
        """Whether ripgrep reads the file as `lines` would. Any other is put aside, or skipped."""
        self._ripgrep.check()
        try:
            with open_file(os.path.join(self._selection.folder, name)) as file:
                sniffed = sniff(file)
        except (OSError, Fault):
            self._selection.skip("unreadable", name)
            return False
        if sniffed.kind in ("ascii", "utf-8") and sniffed.newline != "\r":
            return True
        if sniffed.kind == "binary":
            self._selection.skip("binary", name)
        elif len(self._to_recode) == MAX_RECODED:
            self._selection.skip("encoding", name)
        else:
            self._to_recode[name] = sniffed
        return False

    def _decoded(self, name: str, encoding: str) -> Iterator[str]:
        """The file's text, with its last line ended."""
        sniffed = self._to_recode[name]
        bom = len(BOMS[sniffed.kind]) if sniffed.bom else 0
        last = "\n"
        try:
            with open_file(os.path.join(self._selection.folder, name)) as file:
                for block in Text(self._channel, file, encoding, bom, sniffed.newline).blocks():
                    last = block[-1:] or last
                    yield block
        except (OSError, Fault):
            self._selection.skip("unreadable", name)
        if last != "\n":
            yield "\n"


def _check_pattern(ripgrep: Ripgrep, arguments: list[str]) -> None:
    """Search nothing, so that a bad pattern is explained even where no file is to be searched."""
    try:
        with ripgrep.run("/", [*arguments, "-"]) as output:
            output.read1()
    except Complaint as complaint:
        # What follows the first paragraph recommends flags that the caller does not have.
        reason = complaint.said.removeprefix("rg: ").split("\n\n")[0]
        raise Fault(
            "invalid_request",
            f"the pattern is not a valid regular expression: {reason}",
            r"put \ before each of ()[]{}.*+?|^$\ that is meant literally; a match lies within one line, "
            "and there is no look-around or backreference",
        ) from None
