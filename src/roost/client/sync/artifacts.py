# Generated from ../aio/artifacts.py by scripts/unasync. Do not edit.
"""A workspace's artifacts. They are still there, by its id or its name, after it is deleted."""

import hashlib
from collections.abc import Iterator

import httpx2

from roost.client import wire
from roost.client.local import LocalPath, Progress
from roost.client.sync import transfers
from roost.client.sync.http import Http
from roost.errors import Corrupt
from roost.schema.base import Page
from roost.schema.snapshots import Artifact


class Artifacts:
    def __init__(self, http: Http, route: str) -> None:
        self._http = http
        self._route = route

    def list(self) -> Iterator[Artifact]:
        """Oldest first: one for each content that a path has had."""
        return self._http.items(Page[Artifact], self._route)

    def download(self, id: str, target: LocalPath, *, progress: Progress | None = None) -> int:
        """Write it to the local `target`, if it matches its SHA-256. Returns its size."""
        with self._http.open("GET", f"{self._route}/{wire.segment(id)}") as response:
            chunks = self._verified(id, response)
            return transfers.save_as(chunks, target, wire.length(response), progress)

    def delete(self, id: str) -> None:
        self._http.send("DELETE", f"{self._route}/{wire.segment(id)}")

    def _verified(self, id: str, response: httpx2.Response) -> Iterator[bytes]:
        digest = hashlib.sha256()
        for chunk in self._http.chunks(response):
            digest.update(chunk)
            yield chunk
        # A proxy that compresses may weaken the tag, or add to it.
        if digest.hexdigest() not in response.headers.get("ETag", ""):
            raise Corrupt(
                f"what arrived of artifact {id} does not match its SHA-256",
                hint="try again, and check any proxy before the server",
            )
