"""Lasting containers. A system is a container's own layer, and Docker cannot change a container's mounts.

So a change commits the layer to an image and makes a successor from that, deletes the container, and gives
the successor its name. Wherever a crash falls, the system is in the container or else in its successor.
"""

import hashlib
import json
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio

from roost.backends.containers.docker.api import Api
from roost.errors import Conflict, NotFound, SandboxFailed

OWNER, SYSTEM = "roost.owner", "roost.system"
"""Labels. The second has the name of a lasting container, and is on the images made for it too."""

_SHAPE = "roost.shape"
_NEXT = "-next"
_MOST_LAYERS = 100  # overlay2 ends at 125
_COPYING_S = 3600
_ENDING_S = 60


def is_nameless(image: dict[str, Any]) -> bool:
    """Ours are. One that someone has made with `docker commit` has our labels too, and is theirs."""
    return set(image.get("RepoTags") or ()) <= {"<none>:<none>"}


class Lasting:
    """Names are the engine's own."""

    def __init__(self, api: Api, owner: str) -> None:
        self._api = api
        self._owner = owner

    async def prepare(self, name: str, description: dict[str, Any]) -> None:
        """Have a container of this description that is not running, with the system that there is."""
        shape = hashlib.sha256(json.dumps(description | {"Image": ""}, sort_keys=True).encode()).hexdigest()
        description = description | {"Labels": {OWNER: self._owner, SYSTEM: name, _SHAPE: shape}}
        if (found := await self.find(name)) is None:
            return await self._create(name, description)
        await self.end(name)
        await self._delete(name + _NEXT)  # one that a crash has left would soon be out of date
        if found["Config"]["Labels"].get(_SHAPE) != shape:
            image = await self._commit(name, found["Image"])
            await self._create(name + _NEXT, description | {"Image": image})
            await self._delete(name)
            await self.find(name)
            await self._delete_images(name, but=image)
        return None

    async def find(self, name: str) -> dict[str, Any] | None:
        """This finishes a change that was cut short."""
        with suppress(NotFound):
            return await self._inspect(name)
        with suppress(NotFound):
            await self._api.call("POST", f"/containers/{name}{_NEXT}/rename", name=name)
            return await self._inspect(name)
        return None

    async def end(self, name: str) -> None:
        with suppress(NotFound), anyio.move_on_after(_ENDING_S):
            while (await self._inspect(name))["State"]["Running"]:
                with suppress(Conflict, SandboxFailed):  # it has just ended by itself
                    await self._api.call("POST", f"/containers/{name}/kill")
                await self._api.call("POST", f"/containers/{name}/wait")

    async def discard(self, name: str) -> None:
        await self._delete(name + _NEXT)
        await self._delete(name)
        await self._delete_images(name)

    async def sweep_images(self, keep: Collection[str]) -> None:
        names = {each["Labels"].get(SYSTEM) for each in await self._images(f"{OWNER}={self._owner}")}
        for name in names - {None, *keep}:
            await self._delete_images(name)

    @asynccontextmanager
    async def export(self, name: str) -> AsyncIterator[AsyncIterator[bytes]]:
        async with self._api.stream("GET", f"/containers/{name}/export", timeout=_COPYING_S) as response:
            yield response.aiter_bytes()

    async def adopt(self, name: str, tar: AsyncIterator[bytes]) -> str:
        query = {"fromSrc": "-", "changes": self._labelling(name)}
        news = await self._copy("/images/create", params=query, content=tar)
        return str(news["status"])

    async def _commit(self, name: str, beneath: str) -> str:
        layers = (await self._api.call("GET", f"/images/{beneath}/json"))["RootFS"]["Layers"]
        if len(layers) >= _MOST_LAYERS:
            async with self.export(name) as tar:
                return await self.adopt(name, tar)
        query = {"container": name, "changes": self._labelling(name)}
        return str((await self._copy("/commit", params=query, json={}))["Id"])

    async def _copy(self, path: str, **options: Any) -> dict[str, Any]:
        """The last word of a request that takes as long as a system is large."""
        async with self._api.stream("POST", path, timeout=_COPYING_S, **options) as response:
            news: dict[str, Any] = json.loads((await response.aread()).strip().rpartition(b"\n")[2])
        if "error" in news:
            raise SandboxFailed(
                f"the engine cannot store the system: {news['error'][:1000]}", hint="see the engine's log"
            )
        return news

    def _labelling(self, name: str) -> list[str]:
        return [f"LABEL {OWNER}={self._owner}", f"LABEL {SYSTEM}={name}"]

    async def _inspect(self, name: str) -> dict[str, Any]:
        found: dict[str, Any] = await self._api.call("GET", f"/containers/{name}/json")
        return found

    async def _create(self, name: str, description: dict[str, Any]) -> None:
        with anyio.CancelScope(shield=True):  # or it could come into being after its deletion
            await self._api.call("POST", "/containers/create", description, name=name)

    async def _delete(self, name: str) -> None:
        with suppress(NotFound):
            await self._api.call("DELETE", f"/containers/{name}", force="1", v="1")

    async def _images(self, label: str) -> list[dict[str, Any]]:
        found = await self._api.call("GET", "/images/json", all="1", filters=json.dumps({"label": [label]}))
        return [each for each in found if is_nameless(each)]

    async def _delete_images(self, name: str, but: str = "") -> None:
        """One that another is built on is refused, so this goes round until it gets no further."""
        left = {
            each["Id"]
            for each in await self._images(f"{SYSTEM}={name}")
            if not each["Id"].endswith(but or "/")
        }
        while gone := {image for image in left if await self._delete_image(image)}:
            left -= gone

    async def _delete_image(self, image: str) -> bool:
        try:
            await self._api.call("DELETE", f"/images/{image}", noprune="1")
        except (NotFound, Conflict, SandboxFailed):
            return False
        return True
