# Generated from ../aio/plugins.py by scripts/unasync. Do not edit.
"""The plugins that are installed on the server."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TypedDict, Unpack

from roost.client import wire
from roost.client.local import LocalPath, Progress
from roost.client.sync import transfers
from roost.client.sync.http import Http
from roost.schema.base import Page
from roost.schema.packages import GitSource
from roost.schema.plugins import OPTIONS_HEADER, Plugin, PluginLog

# A plugin's `setup` makes these anew, and those of another machine would not work.
_LEFT_BEHIND = (".git", ".venv", "node_modules")


class Options(TypedDict, total=False):
    name: str | None
    """In place of the one in its `plugin.yaml`."""
    upgrade: bool
    """Take the place of the plugin of that name, and keep its configuration, data and events."""
    config: Mapping[str, object]
    settings: Mapping[str, object]


class Plugins:
    def __init__(self, http: Http) -> None:
        self._http = http

    def install(
        self, source: str | GitSource | Mapping[str, object] | None = None, **options: Unpack[Options]
    ) -> Plugin:
        """One that comes with Roost, by name, or a git URL. An upgrade needs no source.

        Raises SetupFailed if its `setup` fails, or it does not start.
        """
        git = {"url": source} if isinstance(source, str) and "://" in source else source
        where = {"source": source} if isinstance(git, str) else {"git": git}
        return self._http.call(Plugin, "POST", "/plugins", json=wire.given(**where, **options))

    def upload(
        self,
        source: LocalPath | bytes | Iterable[bytes],
        *,
        progress: Progress | None = None,
        **options: Unpack[Options],
    ) -> Plugin:
        """`install` from a local folder or an archive."""
        content = transfers.archive(source, progress, without=_LEFT_BEHIND)
        headers = {OPTIONS_HEADER: wire.json_body(wire.given(**options)).decode()}
        return self._http.call(Plugin, "POST", "/plugins/archive", headers=headers, content=content)

    def list(self) -> Iterator[Plugin]:
        return self._http.items(Page[Plugin], "/plugins")

    def get(self, name: str) -> Plugin:
        return self._http.call(Plugin, "GET", _path(name))

    def update(
        self,
        name: str,
        *,
        config: Mapping[str, object] | None = None,
        settings: Mapping[str, object] | None = None,
        enabled: bool | None = None,
    ) -> Plugin:
        """Change the fields and settings that are given, where None removes one, and start it anew."""
        body = wire.given(config=config, settings=settings, enabled=enabled)
        return self._http.call(Plugin, "PATCH", _path(name), json=body)

    def logs(self, name: str) -> str:
        return (self._http.call(PluginLog, "GET", f"{_path(name)}/logs")).text

    def delete(self, name: str) -> None:
        """With its configuration and all its data."""
        self._http.send("DELETE", _path(name))


def _path(name: str) -> str:
    return f"/plugins/{wire.segment(name)}"
