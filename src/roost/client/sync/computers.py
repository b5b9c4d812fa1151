# Generated from ../aio/computers.py by scripts/unasync. Do not edit.
"""The users' own machines. All of this takes the admin's token."""

from collections.abc import Iterator

from roost.client import wire
from roost.client.sync.http import Http
from roost.schema.base import Page
from roost.schema.computers import Computer, IssuedComputer


class Computers:
    def __init__(self, http: Http) -> None:
        self._http = http

    def add(self, name: str) -> IssuedComputer:
        """Its `key` is for `roost connect`, and cannot be shown again."""
        return self._http.call(IssuedComputer, "POST", "/computers", json={"name": name})

    def list(self) -> Iterator[Computer]:
        return self._http.items(Page[Computer], "/computers")

    def get(self, name: str) -> Computer:
        return self._http.call(Computer, "GET", f"/computers/{wire.segment(name)}")

    def delete(self, name: str) -> None:
        """Revoke its key, and drop its connections."""
        self._http.send("DELETE", f"/computers/{wire.segment(name)}")
