"""What a run may still spend, and whether it is at work or waiting for a person."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import anyio

from roost.schema.sessions import RunLimits, StopReason, Usage, tightest
from roost.worker.roster import Roster


class Stop(Exception):
    """A limit ends the run."""

    def __init__(self, reason: StopReason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Budget:
    """While the run is at work its clock goes, and its sandbox stays up however long the model thinks."""

    def __init__(
        self, roster: Roster, sandbox_id: str, parent: "Budget | None", *, usage: Usage, active_s: float
    ) -> None:
        self._roster = roster
        self._sandbox_id = sandbox_id
        self._parent = parent
        self._tokens = usage.input_tokens + usage.output_tokens
        self._earlier_s = active_s
        self._since: float | None = None
        self._waits = 0
        self._sources: tuple[RunLimits, ...] = ()
        self._limits = RunLimits()
        self._clock = anyio.CancelScope()

    @property
    def active_s(self) -> float:
        return self._earlier_s + (0 if self._since is None else anyio.current_time() - self._since)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Raises Stop when the time is up."""
        self._resume()
        try:
            with self._clock:
                yield
        finally:
            self._pause()
        if self._clock.cancelled_caught:
            raise Stop("timeout", f"the run was stopped after {self._limits.timeout_s:g} s")

    @contextmanager
    def waiting(self) -> Iterator[None]:
        chain = self._chain()
        for each in chain:
            each._waits += 1
            each._pause()
        try:
            yield
        finally:
            for each in chain:
                each._waits -= 1
                if not each._waits:
                    each._resume()

    def hold_to(self, *limits: RunLimits) -> None:
        """The tightest of each counts."""
        if limits != self._sources:
            self._sources, self._limits = limits, tightest(*limits)
            self._wind()

    def spend(self, usage: Usage) -> None:
        for each in self._chain():
            each._tokens += usage.input_tokens + usage.output_tokens

    def check(self, replies: int) -> None:
        """Before the model is asked once more."""
        if replies >= (self._limits.max_steps or math.inf):
            raise Stop("max_steps", f"the model was still at work after {replies} steps")
        for each in self._chain():
            if each._tokens >= (each._limits.max_tokens or math.inf):
                limit = each._limits.max_tokens
                raise Stop("max_tokens", f"the run has used {each._tokens:,} tokens, and may use {limit:,}")

    def _chain(self) -> list["Budget"]:
        return [self, *(self._parent._chain() if self._parent else [])]

    def _resume(self) -> None:
        self._since = anyio.current_time()
        self._roster.enter(self._sandbox_id)
        self._wind()

    def _pause(self) -> None:
        if self._since is not None:
            self._earlier_s, self._since = self.active_s, None
            self._roster.leave(self._sandbox_id)
            self._wind()

    def _wind(self) -> None:
        left_s = (self._limits.timeout_s or math.inf) - self._earlier_s
        self._clock.deadline = math.inf if self._since is None else self._since + left_s
