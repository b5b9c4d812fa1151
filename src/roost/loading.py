"""Importing large libraries."""

import gc
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

_LARGE = 100
"""In modules."""
_turn = threading.Lock()
_loaders = 0

describes_fields = True
"""Whether a model, as it is defined, reads its source for the docstrings that its JSON Schema shows."""


def only_as_a_client() -> None:
    """For a short process that publishes no schema, before it defines a model. This saves a seventh of it."""
    global describes_fields
    describes_fields = False
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # or it reads every installed package's metadata


@contextmanager
def loading() -> Iterator[None]:
    """Imports make many objects and little garbage, and looking for it would take a third of their time."""
    global _loaders
    with _turn:
        _loaders += 1
        gc.disable()
    before = len(sys.modules)
    try:
        yield
    finally:
        with _turn:
            if len(sys.modules) > before + _LARGE:  # it stays, and full collections need not walk it
                gc.freeze()
            _loaders -= 1
            if not _loaders:
                gc.enable()


def load(module: str) -> ModuleType:
    with loading():
        return import_module(module)
