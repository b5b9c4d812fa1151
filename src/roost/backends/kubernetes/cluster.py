"""All that touches the client library. It finds the API server and proves who we are; requests are JSON."""

import json
import os
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import TYPE_CHECKING, Any, Literal

import anyio

from roost.config import Config
from roost.errors import InvalidConfig, SandboxFailed
from roost.loading import loading

if TYPE_CHECKING:
    from aiohttp import ClientSession, ClientWebSocketResponse
    from kubernetes_asyncio.client import Configuration

Json = dict[str, Any]

GRANT = "give Roost's account the Role in docs/containers.md"
_CHECK = "check the cluster, and the server's kubernetes_* settings"
_ANSWER_S = 30
_CLOSE_S = 2
_REREAD_S = 60
"""Tokens expire, and their files and plugins then have new ones."""


class Cluster:
    """Each call has a connection of its own, so that it belongs to no event loop and needs no closing."""

    def __init__(self, config: Config) -> None:
        # The user's own kubeconfig is not tried: its current context may be any cluster at all.
        if not (config.kubernetes_config or os.environ.get("KUBERNETES_SERVICE_HOST")):
            raise InvalidConfig(
                "the kubernetes backend has no cluster: the server is not in a Pod",
                hint="set kubernetes_config to a kubeconfig file",
            )
        try:
            with loading():
                import aiohttp
                import kubernetes_asyncio
        except ImportError as error:
            raise InvalidConfig(
                f"the kubernetes backend needs its client library: {error}",
                hint="install Roost with its extra kubernetes",
            ) from error
        self._http, self._library = aiohttp, kubernetes_asyncio
        self._config = config
        self._access: Configuration | None = None
        self._read_at = 0.0

    async def call(
        self,
        to_do: str,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        query: Mapping[str, str] | None = None,
        unless: Literal["NotFound", "AlreadyExists"] | None = None,
    ) -> Json:
        """Empty if the API server itself gives the reason `unless`. Any proxy can say 404."""
        async with self._session() as (session, url, options):
            with self._asking(to_do, url):
                response = await session.request(method, url + path, params=query, json=body, **options)
                text = await response.text(errors="replace")
        try:
            answer = json.loads(text)
        except ValueError:
            answer = None
        if not (isinstance(answer, dict) and (response.ok or answer.get("kind") == "Status")):
            raise _unreachable(to_do, url, f"it answered {response.status} {text[:200]!r}")
        if response.ok:
            return answer
        if unless and answer.get("reason") == unless:
            return {}
        said = str(answer.get("message", response.reason))
        lacks_a_right = response.status == 403 and " cannot " in said  # admission's refusals are 403 too
        raise SandboxFailed(f"cannot {to_do}: {said}", hint=GRANT if lacks_a_right else _CHECK)

    @asynccontextmanager
    async def socket(
        self, to_do: str, path: str, query: Mapping[str, str | list[str]], protocol: str
    ) -> AsyncIterator["ClientWebSocketResponse"]:
        async with self._session() as (session, url, options):
            with self._asking(to_do, url):
                socket = await session.ws_connect(url + path, params=query, protocols=[protocol], **options)
            try:
                yield socket
            finally:
                with anyio.move_on_after(_CLOSE_S, shield=True):
                    await socket.close()

    @asynccontextmanager
    async def _session(self) -> AsyncIterator[tuple["ClientSession", str, Json]]:
        """With the server's URL, and what each request must be given."""
        stack = AsyncExitStack()
        try:
            with self._reading_settings():
                access = await self._read_access()
                client = await stack.enter_async_context(self._library.client.ApiClient(access))
                token = await access.get_api_key_with_prefix("BearerToken")
            options = {
                "headers": {"Authorization": token} if token else {},
                "proxy": access.proxy,
                "server_hostname": access.tls_server_name,
            }
            yield client.rest_client.pool_manager, str(access.host).rstrip("/"), options
        finally:
            with anyio.CancelScope(shield=True):
                await stack.aclose()

    async def _read_access(self) -> "Configuration":
        if self._access is None or time.monotonic() > self._read_at + _REREAD_S:
            access, loaders = self._library.client.Configuration(host=""), self._library.config
            if file := self._config.kubernetes_config:
                file.stat()  # the library takes a missing one for an empty one
                context = self._config.kubernetes_context
                await loaders.load_kube_config(str(file), context, access, persist_config=False)
            else:
                loaders.load_incluster_config(access)
            if not access.host:  # left to itself, the library would send the token to http://localhost
                raise ValueError("its cluster names no server")
            # As kubectl does. Python 3.13 refuses the authorities of some older clusters.
            access.disable_strict_ssl_verification = True
            self._access, self._read_at = access, time.monotonic()
        return self._access

    @contextmanager
    def _reading_settings(self) -> Iterator[None]:
        try:
            with anyio.fail_after(_ANSWER_S):
                yield
        except Exception as error:  # the library lets through whatever a malformed file causes
            source = self._config.kubernetes_config or "the Pod's service account"
            raise SandboxFailed(
                f"cannot use {source}: {str(error) or type(error).__name__}",
                hint="check kubernetes_config and kubernetes_context",
            ) from error

    @contextmanager
    def _asking(self, to_do: str, url: str) -> Iterator[None]:
        try:
            with anyio.fail_after(_ANSWER_S):
                yield
        except self._http.WSServerHandshakeError as error:
            hint = GRANT if error.status == 403 else "see whether the Pod and its node are running"
            raise SandboxFailed(
                f"cannot {to_do}: the API server answered {error.status}", hint=hint
            ) from error
        except (self._http.ClientError, OSError) as error:
            raise _unreachable(to_do, url, str(error) or "it did not answer in time") from error


def _unreachable(to_do: str, url: str, cause: str) -> SandboxFailed:
    return SandboxFailed(f"cannot {to_do} at {url}: {cause}", hint=_CHECK)
