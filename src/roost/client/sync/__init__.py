# Generated from ../aio/__init__.py by scripts/unasync. Do not edit.
"""The client and its handles, a module for each resource."""
