"""Finding, pulling and building images. The engine reports on long work in lines of JSON."""

import json
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from roost.backends.containers import engine
from roost.backends.containers.docker.api import Api
from roost.backends.containers.docker.lasting import SYSTEM, is_nameless
from roost.backends.containers.engine import Advance, Image
from roost.backends.containers.recipe import Recipe
from roost.errors import NotFound, RoostError, SandboxFailed

_SILENCE_S = 600
_OUTPUT_SHOWN = 1500


async def find(api: Api, name: str) -> Image | None:
    try:
        found = await api.call("GET", f"/images/{name}/json")
    except NotFound:
        return None
    config = found.get("Config") or {}
    if SYSTEM in (config.get("Labels") or {}) and is_nameless(found):
        return None  # a workspace's system, which the engine also finds by the start of its id
    env = engine.variables(config.get("Env"))
    return Image(name, found["Id"], engine.machine(found["Architecture"]), env)


async def pull(api: Api, name: str, advance: Advance) -> None:
    layers: dict[str, tuple[int, int]] = {}
    """Each one's bytes so far, and its size."""

    def hear(news: dict[str, Any]) -> None:
        layer, detail = news.get("id", ""), news.get("progressDetail") or {}
        if news.get("status") == "Downloading":
            layers[layer] = detail.get("current", 0), detail.get("total", 0)
        elif news.get("status") == "Download complete" and layer in layers:
            layers[layer] = (max(layers[layer]),) * 2
        advance(sum(done for done, _ in layers.values()), sum(size for _, size in layers.values()) or None)

    tagged = name if ":" in name.rpartition("/")[2] else f"{name}:latest"  # or it would pull every tag
    try:
        await _follow(api, "/images/create", hear, params={"fromImage": tagged})
    except RoostError as error:
        hint = "check its name; pull a private one yourself, with `docker pull`"
        raise SandboxFailed(f"cannot pull {name}: {error.message}", hint=hint) from error


async def build(api: Api, name: str, recipe: Recipe, advance: Advance) -> None:
    output = ""

    def hear(news: dict[str, Any]) -> None:
        nonlocal output
        output = (output + re.sub(r"\x1b\[\d+m", "", said := news.get("stream", "")))[-_OUTPUT_SHOWN:]
        if step := re.match(r"step (\d+)/(\d+)", said, re.I):
            advance(int(step[1]) - 1, int(step[2]))

    params = {"t": name, "buildargs": json.dumps(recipe.arguments), "forcerm": "1"}
    if urlsplit(recipe.arguments.get("https_proxy", "")).hostname in ("localhost", "127.0.0.1", "::1"):
        params["networkmode"] = "host"
    headers = {"Content-Type": "application/x-tar"}
    try:
        await _follow(api, "/build", hear, params=params, content=recipe.context, headers=headers)
    except RoostError as error:
        raise SandboxFailed(
            f"cannot build the toolkit image: {error.message}\n{output}".strip(),
            hint="that needs the internet; try again, or name another in the setting image",
        ) from error


async def _follow(api: Api, path: str, hear: Callable[[dict[str, Any]], None], **options: Any) -> None:
    async with api.stream("POST", path, timeout=_SILENCE_S, **options) as response:
        async for line in response.aiter_lines():
            try:
                news = json.loads(line)
            except ValueError:
                continue
            if failure := news.get("errorDetail", {}).get("message") or news.get("error"):
                raise SandboxFailed(failure[-1000:], hint=None)
            hear(news)
