"""A program of its own: `roost`, which notes how long its stages take. SIGUSR2 has it hand the times over."""

import functools
import importlib
import inspect
import json
import os
import signal
import time
from collections import defaultdict
from pathlib import Path

from roost.cli.main import main

times: dict[str, list[float]] = defaultdict(list)


def clock(stage: str) -> None:
    """`stage` is `module:Class.method`."""
    module, _, qualified = stage.partition(":")
    owner, name = qualified.split(".")
    owner = getattr(importlib.import_module(f"roost.{module}"), owner)
    method = getattr(owner, name)

    def blocking(*arguments, **options):
        began = time.perf_counter()
        result = method(*arguments, **options)
        times[stage].append((time.perf_counter() - began) * 1000)
        return result

    async def waiting(*arguments, **options):
        began = time.perf_counter()
        result = await method(*arguments, **options)
        times[stage].append((time.perf_counter() - began) * 1000)
        return result

    setattr(
        owner, name, functools.wraps(method)(waiting if inspect.iscoroutinefunction(method) else blocking)
    )


def hand_over(*_: object) -> None:
    (draft := Path("times.new")).write_text(json.dumps(times))
    times.clear()
    draft.rename("times.json")


for each in os.environ["STAGES"].split():
    clock(each)
signal.signal(signal.SIGUSR2, hand_over)
main()
