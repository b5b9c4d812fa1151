# Generated from ../aio/workers.py by scripts/unasync. Do not edit.
"""A cluster's workers. All of this takes the admin's token."""

from collections.abc import Iterator

from roost.client import wire
from roost.client.portable import sync_sleep
from roost.client.sync.http import Http
from roost.errors import WorkerLost
from roost.schema.base import Page
from roost.schema.workers import WorkerStatus

_LOOK_EVERY_S = 0.25


class Workers:
    def __init__(self, http: Http) -> None:
        self._http = http

    def list(self) -> Iterator[WorkerStatus]:
        """By id, with those that have gone in the last week. An embedded server has none."""
        return self._http.items(Page[WorkerStatus], "/workers")

    def get(self, id: str) -> WorkerStatus:
        return self._http.call(WorkerStatus, "GET", f"/workers/{wire.segment(id)}")

    def drain(self, id: str, *, wait: bool = False) -> WorkerStatus:
        """Have it take no new work, and hand its workspaces over.

        With `wait`, return once it has; or raise WorkerLost if it is lost or restarted first.
        """
        status = self._http.call(WorkerStatus, "POST", f"/workers/{wire.segment(id)}/drain")
        while wait and status.state == "draining":
            sync_sleep(_LOOK_EVERY_S)
            status = self.get(id)
        if status.state in ("lost", "ready"):
            fate = "lost" if status.state == "lost" else "restarted"
            raise WorkerLost(
                f"the worker {id} was {fate} before it was seen to be drained",
                hint="see `roost workers list`",
            )
        return status
