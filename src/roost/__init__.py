"""Roost: isolated, persistent workspaces for AI agents.

What this module exports is the public Python interface; every other module is internal. A name is imported
when first used, since each command, and the server too, starts by importing this file.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from roost.client.public import *  # noqa: F403
else:

    def __getattr__(name):
        # `from roost import server` asks here first, and must not pay for the client.
        if name[0].isupper() or name == "__all__":
            public = import_module("roost.client.public")
            if hasattr(public, name):
                return getattr(public, name)
        raise AttributeError(f"module 'roost' has no attribute {name!r}")

    def __dir__():
        return __getattr__("__all__")
