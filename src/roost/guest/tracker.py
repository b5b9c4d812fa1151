"""Which folders of the workspace have changed since they were last listed."""

from __future__ import annotations

import time

from . import inotify, threads
from .lean import readable
from .treewire import join

_DRAIN_S = 0.05
_DOZE_S = 5
_MAX_TOUCHED = 20_000


class Tracker:
    def __init__(self) -> None:
        self._lock = threads.Lock()
        self._inotify: inotify.Inotify | None = None
        self._paths: dict[int, bytes] = {}
        # By number, because a folder's path is known again only once a walk has found where it has moved.
        self._touched: set[int] = set()
        self._arrived: set[tuple[int, bytes]] = set()
        self._blind: str | None = "the sandbox had just started"
        self._hopeless = False
        self._noticed = False
        """Something was pending when last anyone asked."""
        self.left_out: object = None
        self.calm_at = 0.0
        """The last moment at which nothing was pending."""
        self.taken_at_ns = 0

    @property
    def watching(self) -> bool:
        return self._inotify is not None

    def pending(self) -> bool:
        """It leaves the events unread, since they are what ends the doze of `wait`."""
        with self._lock:
            now = time.time()
            unread = self._inotify is not None and self._inotify.has_events()
            self._noticed = bool(self._blind or self._touched or unread)
            if not self._noticed:
                self.calm_at = now
            return self._noticed

    def wait(self, settle_s: float, cancelled: list[object]) -> None:
        """Return once changes have been pending for `settle_s`, or nothing is watched."""
        pending_since = None
        while (source := self._inotify) and not cancelled:
            calm_at = self.calm_at
            with self._lock:
                self._drain()
            if not self.pending():
                pending_since = None
                if readable([source.fd], _DOZE_S):
                    self._wake()
            elif pending_since is None or pending_since[0] != calm_at:
                pending_since = calm_at, time.monotonic()
            elif time.monotonic() - pending_since[1] >= settle_s:
                return
            else:
                time.sleep(_DRAIN_S)

    def take(self, *, watch: bool) -> tuple[str | None, set[bytes], set[bytes]]:
        """Why everything must be walked, if it must; the folders to list; and those to walk."""
        with self._lock:
            self.calm_at, self.taken_at_ns = time.time(), time.time_ns()
            self._drain()
            if not watch:
                self._give_up("the server watches as many workspaces as max_watched allows")
            elif not (self._inotify or self._hopeless):
                self._begin()
            blind, paths = self._blind, self._paths
            touched = {paths[number] for number in self._touched if number in paths}
            arrived = {join(paths[number], name) for number, name in self._arrived if number in paths}
            self._touched, self._arrived = set(), set()
            self._blind = None if self._inotify else blind
            return blind, touched, arrived

    def add(self, fd: int, path: bytes) -> None:
        """Watch an open folder. Do this before listing it, so that nothing is missed."""
        with self._lock:
            try:
                if self._inotify:
                    self._paths[self._inotify.add_open(fd)] = path
            except OSError:
                self._hopeless = True
                self._give_up("it has more folders than fs.inotify.max_user_watches allows")

    def stop(self) -> None:
        with self._lock:
            self._give_up("its watches had been dropped while it was idle")

    def _wake(self) -> None:
        """What ends a doze has only just happened, unless another thread has noticed it before this one."""
        with self._lock:
            if not self._noticed:
                self.calm_at = max(self.calm_at, time.time() - _DRAIN_S)

    def _begin(self) -> None:
        try:
            self._inotify = inotify.Inotify()
        except OSError as error:
            self._blind = f"there is no inotify to be had ({error.strerror})"

    def _give_up(self, reason: str) -> None:
        if self._inotify:
            self._inotify.close()
        self._inotify, self._paths, self._blind = None, {}, reason

    def _drain(self) -> None:
        for number, mask, name in self._inotify.events() if self._inotify else ():
            if mask & inotify.OVERFLOW or len(self._arrived) > _MAX_TOUCHED:
                self._blind = "more changed at once than inotify could keep count of"
            elif mask & inotify.IGNORED:
                self._paths.pop(number, None)
            else:
                self._touched.add(number)
                if name and mask & inotify.IS_FOLDER and mask & inotify.ARRIVALS:
                    self._arrived.add((number, name))
