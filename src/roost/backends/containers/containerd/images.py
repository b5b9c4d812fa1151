"""containerd's images, under the names that people give Docker."""

import json
import platform
import re
from typing import Any

from roost.backends.containers import engine
from roost.backends.containers.engine import Advance, Image
from roost.backends.containers.program import Program
from roost.errors import RoostError, SandboxFailed

_LOOPBACK = re.compile(r"(localhost|127(\.\d+){3})(:\d+)?/")
_LAYER = re.compile(r"layer\W+(?:sha256:)?(?P<id>[0-9a-f]{12})\S*\s+(?P<state>[a-z]+)")
_SIZES = re.compile(r"([\d.]+) ([BKMGT])\w*/([\d.]+) ([BKMGT])")


def reference(name: str) -> str:
    """`ctr` fills in neither the registry nor the tag."""
    first, slash, rest = name.partition("/")
    is_host = slash and ("." in first or ":" in first or first == "localhost" or first != first.lower())
    host, path = (first, rest) if is_host else ("docker.io", name)
    if host in ("docker.io", "index.docker.io"):
        host, path = "docker.io", path if "/" in path else f"library/{path}"
    return f"{host}/{path}" if ":" in path else f"{host}/{path}:latest"


class Store:
    def __init__(self, ctr: Program) -> None:
        self._ctr = ctr
        self._configs: dict[str, dict[str, Any]] = {}

    async def find(self, name: str) -> Image | None:
        _, *rows = (await self._ctr.call("images", "list", f'name=="{reference(name)}"')).splitlines()
        if not rows:
            return None
        if (digest := rows[0].split()[2]) not in self._configs:
            self._configs[digest] = await self._config(name, digest)
        config = self._configs[digest]
        env = engine.variables((config.get("config") or {}).get("Env"))
        return Image(name, digest, engine.machine(config["architecture"]), env)

    async def pull(self, name: str, advance: Advance) -> None:
        wanted, layers = reference(name), Layers()

        def hear(line: str) -> None:
            if layers.note(line):
                advance(*layers.progress)

        try:
            plain = ["--plain-http"] if _LOOPBACK.match(wanted) else []
            await self._ctr.follow("images", "pull", *plain, wanted, hear=hear)
        except RoostError as error:
            by_hand = " ".join(["ctr", *self._ctr.options, "images pull --user NAME", wanted])
            hint = f"check its name; pull a private one yourself, with `{by_hand}`"
            raise SandboxFailed(f"cannot pull {name}: {error.message}", hint=hint) from error
        layers.finish()
        advance(*layers.progress)

    async def _config(self, name: str, digest: str) -> dict[str, Any]:
        found = await self._read(digest)
        while "manifests" in found:
            if not (ours := [each for each in found["manifests"] if _runs_here(each.get("platform"))]):
                raise SandboxFailed(
                    f"{name} is not made for Linux on {platform.machine()}", hint="choose another image"
                )
            found = await self._read(ours[0]["digest"])
        return await self._read(found["config"]["digest"])

    async def _read(self, digest: str) -> dict[str, Any]:
        return dict(json.loads(await self._ctr.call("content", "get", digest)))


class Layers:
    """A pull's progress, from the table that `ctr` keeps drawing. It shows a size only during a download."""

    def __init__(self) -> None:
        self._seen: dict[str, tuple[int, int]] = {}

    @property
    def progress(self) -> tuple[int, int | None]:
        seen = self._seen.values()
        return sum(done for done, _ in seen), sum(size for _, size in seen) or None

    def note(self, line: str) -> bool:
        if not (layer := _LAYER.search(line)):
            return False
        if layer["state"] == "downloading" and (sizes := _SIZES.search(line)):
            self._seen[layer["id"]] = _bytes(sizes[1], sizes[2]), _bytes(sizes[3], sizes[4])
        elif layer["state"] not in ("downloading", "waiting") and layer["id"] in self._seen:
            self._seen[layer["id"]] = (max(self._seen[layer["id"]]),) * 2
        return True

    def finish(self) -> None:
        self._seen = {layer: (max(both),) * 2 for layer, both in self._seen.items()}


def _bytes(number: str, unit: str) -> int:
    return round(float(number) * (1 << 10 * "BKMGT".index(unit)))


def _runs_here(target: dict[str, str] | None) -> bool:
    if target is None:
        return True
    return target["os"] == "linux" and engine.machine(target["architecture"]) == platform.machine()
