# Generated from ../aio/snapshots.py by scripts/unasync. Do not edit.
"""A workspace's snapshots. A name works in place of an id."""

from collections.abc import Iterator

from roost.client import wire
from roost.client.sync.http import Http
from roost.schema.base import Page
from roost.schema.snapshots import Snapshot


class Snapshots:
    def __init__(self, http: Http, route: str) -> None:
        self._http = http
        self._route = route

    def create(
        self, name: str | None = None, *, system: bool = False, idempotency_key: str | None = None
    ) -> Snapshot:
        """Save the workspace and the home. Unlike a checkpoint, this stays until it is deleted.

        With `system`, it also holds all that root has installed in a container.
        """
        body = {"name": name, "system": system}
        headers = {"Idempotency-Key": idempotency_key}
        return self._http.call(Snapshot, "POST", self._route, json=body, headers=headers)

    def list(self, *, checkpoints: bool = True) -> Iterator[Snapshot]:
        """Oldest first. Without `checkpoints`, only those that were asked for."""
        return self._http.items(Page[Snapshot], self._route, checkpoints=checkpoints)

    def get(self, id: str) -> Snapshot:
        return self._http.call(Snapshot, "GET", f"{self._route}/{wire.segment(id)}")

    def delete(self, id: str) -> None:
        self._http.send("DELETE", f"{self._route}/{wire.segment(id)}")
