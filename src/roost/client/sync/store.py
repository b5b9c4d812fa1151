# Generated from ../aio/store.py by scripts/unasync. Do not edit.
"""The store as a whole."""

from roost.client.sync.http import Http
from roost.schema.store import Checked, Collected, StoreUsage


class Store:
    def __init__(self, http: Http) -> None:
        self._http = http

    def usage(self) -> StoreUsage:
        return self._http.call(StoreUsage, "GET", "/system/store")

    def check(self, *, rebuild_index: bool = False) -> Checked:
        """Read and verify all of it. Damage is a result that is not `ok`, not an error."""
        body = {"rebuild_index": rebuild_index}
        return self._http.call(Checked, "POST", "/system/store/check", json=body)

    def gc(self) -> Collected:
        """Apply retention, and remove all that nothing needs. Other work goes on meanwhile."""
        return self._http.call(Collected, "POST", "/system/store/gc")
