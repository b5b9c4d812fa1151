"""Immutable trees of files, kept once however many snapshots share them. docs/development.md has the format.

The write order everywhere follows from four invariants:

1. A pack is durable before the index lists it, and indexed before any record names a tree in it.
2. A pack never changes, and every read checks the hash of what it returns.
3. A writer relies only on what a root reaches, and on packs that were not condemned when it looked.
4. A condemned pack is deleted only after earlier writers have finished, and a second mark finds it unneeded.

Everything here blocks, and may be called from any thread.
"""
