"""Checkpoints of what no tool call accounts for: the API's writes, terminals and background processes."""

import math
import time

import anyio

from roost.errors import RoostError
from roost.sandbox.link import Link
from roost.schema.base import Model
from roost.worker.copies.copy import Copy
from roost.worker.copies.saving import Occasion, save
from roost.worker.dozing import Dozing

_FIRST_S = 0.1
_SETTLE_S, _LONGEST_SETTLE_S = 1.0, 10.0
_POLL_S = 3.0
_LONGEST_RETRY_S = 30.0
_REST = 4
"""It rests this many times as long as it has worked."""


class _Waited(Model):
    watching: bool


async def keep_saving(copy: Copy, link: Link, dozing: Dozing) -> None:
    """For as long as the sandbox lives."""
    await anyio.sleep(_FIRST_S)  # the walk that sets the watches must not slow the first command
    retry_s = _SETTLE_S
    while True:
        try:
            async with copy.lock:
                began = time.monotonic()
                await save(copy, Occasion("change"))
                rest_s = _REST * (time.monotonic() - began)
            retry_s = _SETTLE_S
            await _until_due(copy, link, dozing, rest_s)
        except RoostError:
            await anyio.sleep(retry_s)
            retry_s = min(2 * retry_s, _LONGEST_RETRY_S)


async def _until_due(copy: Copy, link: Link, dozing: Dozing, rest_s: float) -> None:
    while not copy.scanner.behind:
        due_at = copy.scanner.due_at
        with anyio.move_on_after(None if due_at == math.inf else due_at - time.monotonic()) as copy.nudge:
            if copy.watching:
                settle_s = min(max(rest_s, _SETTLE_S), _LONGEST_SETTLE_S)
                settled_at = anyio.current_time() + settle_s
                copy.watching = (await link.call("scan.wait", _Waited, None, settle_s=settle_s)).watching
                if copy.watching:
                    await anyio.sleep_until(settled_at)  # a guest that answers early must not set the pace
                    return
            await anyio.sleep(max(rest_s, _POLL_S))
            if copy.attached or copy.restless or copy.watching or dozing.used_at() > copy.scanned_at:
                return
            await dozing.until_used(since=copy.scanned_at)
