"""Reading one copy into the store, again and again."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from roost.sandbox import trees as guest
from roost.sandbox.activity import Suspect
from roost.sandbox.blocking import BlockingChannel
from roost.sandbox.link import Link
from roost.sandbox.trees import Skip, Walked
from roost.store.trees import Id
from roost.store.writer import Writer
from roost.worker.copies.builder import Builder, NeedsWalk, Policy
from roost.worker.copies.statindex import StatIndex

_LARGE = 32 * 2**20
_RESTLESS_BYTES_PER_S = 16 * 2**20
_LONGEST_PAUSE_S = 600
_FREE_READS = 2


@dataclass(frozen=True)
class Request:
    link: Link
    leave_out: Mapping[str, str]
    home: bool = False
    whole: str | None = None
    """The reason to walk everything."""
    watch: bool = False
    back_off: bool = False
    just_filled: bool = False
    unsure: bool = False


class Order(NamedTuple):
    request: Request
    channel: BlockingChannel[Walked]


@dataclass(frozen=True)
class Scanned:
    tree: Id
    walked: str | None
    watching: bool
    quiet: bool
    suspects: list[Suspect]
    skips: list[Skip]
    skip_reasons: set[str]


class Scanner:
    """It is for whoever holds the copy's lock."""

    def __init__(self, index_file: Path, max_weight: int) -> None:
        self.index = StatIndex(index_file)
        self._max_weight = max_weight
        self.due_at = math.inf
        """When the first of the files that were put off should be read, by the monotonic clock."""
        self._unsaved_since: float | None = None
        """Set while the guest has handed over changes that the head does not have."""
        self._put_off: set[bytes] = set()
        self._large: dict[bytes, tuple[int, float]] = {}
        """How often in a row each was read, and when that may happen again."""

    @property
    def behind(self) -> bool:
        """Whether there is work that the guest no longer knows of."""
        return self._unsaved_since is not None or self.index.lost or time.monotonic() >= self.due_at

    def order(self, request: Request) -> Order:
        """Begin a scan, and be `behind` until it is `saved`. The caller may open the channel at once."""
        if not (request.home or request.whole):
            if self._unsaved_since is not None or self.index.lost:
                request = replace(request, whole="the last checkpoint had failed")
            elif self.behind or (self.due_at < math.inf and not request.back_off):
                request = replace(request, whole="a large file had been put off")
        since, self._unsaved_since = self._unsaved_since, self._unsaved_since or time.time()
        channel = guest.for_a_walk(
            request.link,
            home=request.home,
            leave_out=request.leave_out,
            whole=bool(request.whole),
            watch=request.watch,
            since=since,
        )
        return Order(request, channel)

    def scan(self, writer: Writer, base: Id, order: Order, advance: Callable[[int], None]) -> Scanned:
        """This blocks. Call `saved` once the result is the head."""
        try:
            return self._scan(writer, base, order, advance)
        except NeedsWalk as cause:
            return self._scan(writer, base, self.order(replace(order.request, whole=str(cause))), advance)
        finally:
            self.index.write()

    def saved(self) -> None:
        self._unsaved_since, self.index.lost = None, False

    def _scan(self, writer: Writer, base: Id, order: Order, advance: Callable[[int], None]) -> Scanned:
        request = order.request
        with guest.walk(order.channel) as walk:
            self._unsaved_since, whole = walk.extent.since, walk.extent.whole or bool(request.whole)
            if whole and not request.home:
                self.due_at, self._put_off = math.inf, set()
            postpone = self._postpone if request.back_off else lambda path, size: False
            policy = Policy(
                request.home, whole, self._max_weight, postpone, request.just_filled, request.unsure
            )
            builder = Builder(request.link, writer, self.index, base, policy, advance)
            reports = walk.reports(builder.max_weight, home=request.home)
            tree, end = builder.build(reports), walk.result()
        walked = request.whole or walk.extent.cause
        return Scanned(
            tree, walked, end.watching, end.quiet, end.suspects, builder.skips, builder.skip_reasons
        )

    def postponed(self) -> list[bytes]:
        """The files of which the head has an older version."""
        return sorted(self._put_off)

    def _postpone(self, path: bytes, size: int) -> bool:
        """A large file that keeps changing, such as a database or a download, is read only now and then."""
        if size < _LARGE:
            return False
        moment, pause_s = time.monotonic(), min(size / _RESTLESS_BYTES_PER_S, _LONGEST_PAUSE_S)
        self._large = {
            each: state for each, state in self._large.items() if moment < state[1] + _LONGEST_PAUSE_S
        }
        reads, not_before = self._large.get(path, (0, 0))
        if reads >= _FREE_READS and moment < not_before:
            self.due_at = min(self.due_at, not_before)
            self._put_off.add(path)
            return True
        self._put_off.discard(path)
        self._large[path] = reads + 1 if moment < not_before + pause_s else 1, moment + pause_s
        return False
