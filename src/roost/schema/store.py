"""The store as a whole."""

from roost.schema.base import Input, Model


class StoreUsage(Model):
    url: str
    format: int
    bytes: int
    """Of all packs: compressed, each chunk once, and with the garbage that awaits collection."""
    packs: int
    snapshots: int
    checkpoints: int
    artifacts: int
    copies: int
    """Workspaces whose files also lie unpacked on the worker's disk."""
    free_bytes: int
    """On that disk."""


class CheckRequest(Input):
    rebuild_index: bool = False
    """Make the index anew from the packs, and save again what the copies on disk still have."""


class Checked(Model):
    ok: bool
    problems: list[str]
    repairs: list[str]
    """What was wrong, and a rebuild has put right."""
    packs: int
    blobs: int
    bytes: int
    roots: int
    """The heads, snapshots, runs' changes and artifacts whose every blob was looked for."""


class Collected(Model):
    freed_bytes: int
    removed_packs: int
    rewritten_packs: int
    """Those of the removed whose useful part was moved."""
    kept_packs: int
