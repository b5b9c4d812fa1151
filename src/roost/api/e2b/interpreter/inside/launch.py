"""Runs in a sandbox: ipykernel, with the formats that E2B's SDKs expect, and variables for a single cell."""

from __future__ import annotations

import datetime
import enum
import importlib
import math
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ipykernel.kernelapp import IPKernelApp
from IPython.core.formatters import BaseFormatter, JSONFormatter
from tornado.ioloop import IOLoop
from traitlets.config import Config

MAX_VALUES = 1_000_000


def plain(value: object, otherwise: Callable[[object], Any]) -> Any:
    """`value` as JSON has it. Raises OverflowError if it is too large."""
    left = MAX_VALUES

    def convert(each: Any) -> Any:
        nonlocal left
        if (left := left - 1) < 0:
            raise OverflowError
        if isinstance(each, enum.Enum):
            return convert(each.value)
        if each is None or isinstance(each, (str, int)):
            return each
        if isinstance(each, float):
            return each if math.isfinite(each) else None
        if isinstance(each, dict):
            return {str(convert(key)): convert(item) for key, item in each.items()}
        if isinstance(each, (list, tuple)):
            return [convert(item) for item in each]
        if (pandas := sys.modules.get("pandas")) and (each is pandas.NA or each is pandas.NaT):
            return None
        if isinstance(each, (datetime.date, datetime.time)):
            return each.isoformat()
        if is_a(each, "numpy", "ndarray") or is_a(each, "numpy", "generic"):
            if each.size > left:
                raise OverflowError
            return convert(each.tolist())
        return otherwise(each)

    return convert(value)


def is_a(value: object, module: str, name: str) -> bool:
    """Without importing the module, which takes long: if no one has, there is no such value."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def refuse(value: object) -> None:
    raise TypeError


class Tables(BaseFormatter):
    def __call__(self, value: Any) -> Any:
        if is_a(value, "pandas", "DataFrame") and value.size < MAX_VALUES:
            with suppress(Exception):  # the other formats still show it
                return plain({name: column.tolist() for name, column in value.items()}, str)
        return None


class Charts(BaseFormatter):
    def __call__(self, value: Any) -> Any:
        if is_a(value, "matplotlib.figure", "Figure"):
            with suppress(Exception):  # the library is missing, or does not understand this figure
                from e2b_charts import chart_figure_to_dict

                return plain(chart_figure_to_dict(value), str) or None
        return None


class Collections(JSONFormatter):
    def __call__(self, value: Any) -> Any:
        if isinstance(value, (list, dict)):
            with suppress(TypeError, OverflowError, RecursionError):
                return plain(value, refuse)
        return super().__call__(value)


class CellVariables:
    """They come in the request's metadata."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self._covered: dict[str, str | None] = {}

    def put_on(self) -> None:
        self.take_off()  # an interrupt may have cut that short
        for name, value in self._kernel.get_parent()["metadata"].get("env", {}).items():
            self._covered[name] = os.environ.get(name)
            os.environ[name] = value

    def take_off(self) -> None:
        for name, value in self._covered.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        self._covered.clear()


def main() -> None:
    config = Config()
    config.IPKernelApp.outstream_class = None  # the bridge reads the real streams
    config.HistoryManager.enabled = False
    config.InteractiveShell.colors = "nocolor"
    config.InteractiveShell.display_page = True  # or `len?` would show nothing
    config.PlainTextFormatter.max_seq_length = 0
    app = IPKernelApp.instance(config=config)
    app.log_connection_info = lambda: None  # it would go to the first cell's stdout
    app.initialize()
    display = app.shell.display_formatter
    for kind, formatter in (("e2b/data", Tables), ("e2b/chart", Charts), ("application/json", Collections)):
        display.formatters[kind] = formatter(parent=display)
    variables = CellVariables(app.kernel)
    app.shell.events.register("pre_execute", variables.put_on)
    app.shell.events.register("pre_execute", lambda: importlib.invalidate_caches())
    app.shell.events.register("post_execute", variables.take_off)
    # With any handler, every signal wakes the loop. Else a cell that awaits would sleep through an interrupt.
    IOLoop.current().asyncio_loop.add_signal_handler(signal.SIGURG, lambda: None)
    app.start()


if __name__ == "__main__":
    main()
