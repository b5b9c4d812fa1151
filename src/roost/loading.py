"""Importing large libraries."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

_turn = threading.Lock()
_loaders = 0


@contextmanager
def loading() -> Iterator[None]:
    """Imports make many objects and little garbage, and looking for it would take a third of their time."""
    global _loaders
    with _turn:
        _loaders += 1
        gc.disable()
    try:
        yield
    finally:
        with _turn:
            _loaders -= 1
            if not _loaders:
                gc.enable()


def load(module: str) -> ModuleType:
    with loading():
        return import_module(module)
