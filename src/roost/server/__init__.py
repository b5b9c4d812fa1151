"""The one place where the parts are built and wired together."""

from roost.backends.local import examine, settle
from roost.server.checking import check
from roost.server.process import serve

__all__ = ["check", "examine", "serve", "settle"]
