"""What an id says about its workspace."""

import re

PLUGIN_PREFIX = "plugin"
"""Of the id of a workspace that a plugin lives in."""

_ID = re.compile(rf"(w|{PLUGIN_PREFIX})[0-9a-f]{{16}}")


def is_an_id(ref: str) -> bool:
    return _ID.fullmatch(ref) is not None


def houses_a_plugin(ref: str) -> bool:
    """No name has the form of an id, so this needs no database."""
    return ref.startswith(PLUGIN_PREFIX) and is_an_id(ref)
