"""A model whose URL or key a workspace's file gives. Nothing of the server's may reach it."""

from collections.abc import AsyncIterator

import httpx2
from pydantic_ai import models

from roost.catalog.catalog import ModelDefinition
from roost.engine.models.failures import Redactor
from roost.engine.models.providers import COMPATIBLE, base_of
from roost.engine.models.streaming import StreamingModel
from roost.errors import InvalidConfig, ModelRefused
from roost.worker.egress.client import http_client
from roost.worker.egress.outlet import Outlet

_USUAL_URLS = {
    "anthropic": "https://api.anthropic.com",
    "openai": "https://api.openai.com/v1",
    COMPATIBLE: None,
}
_PASSED = (
    "host",
    "content-type",
    "content-length",
    "accept",
    "user-agent",
    "anthropic-version",
    "anthropic-beta",
)
_MAX_REPLY_BYTES = 64 * 2**20


def connect(definition: ModelDefinition, outlet: Outlet) -> StreamingModel:
    """Blocks while it imports the provider's SDK. It sends nothing."""
    provider, name, key = definition.provider, definition.name, definition.key or "none"
    if not (url := provider in _USUAL_URLS and (definition.url or _USUAL_URLS[provider])):
        raise InvalidConfig(
            f"the model {provider}:{name} cannot be reached with what its file gives",
            hint=f"with a URL or a key, the provider is anthropic, openai, or {COMPATIBLE} and its URL",
        )
    if not (key.isascii() and key.isprintable()):
        raise InvalidConfig(
            f"the key of the model {provider}:{name} is not printable ASCII", hint="copy it again"
        )
    credential = {"x-api-key": key} if provider == "anthropic" else {"authorization": f"Bearer {key}"}

    async def cleanse(request: httpx2.Request) -> None:
        # The SDKs add headers from the server's variables, and a compressed reply could unpack to any size.
        kept = {each: request.headers[each] for each in _PASSED if each in request.headers}
        request.headers = httpx2.Headers(kept | credential | {"accept-encoding": "identity"})

    client = http_client(outlet)
    client.event_hooks = {"request": [cleanse], "response": [_bound]}
    model = _model(provider, name, url, key, client)
    return StreamingModel(f"{provider}:{name}", model, Redactor(key, url), definition.context_window)


def _model(provider: str, name: str, url: str, key: str, client: httpx2.AsyncClient) -> models.Model:
    if provider == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        base = url.rstrip("/").removesuffix("/v1")
        return AnthropicModel(
            name, provider=AnthropicProvider(api_key=key, base_url=base, http_client=client)
        )
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    through = OpenAIProvider(base_url=base_of(url), api_key=key, http_client=client)
    return (
        OpenAIChatModel(name, provider=through)
        if provider == COMPATIBLE
        else OpenAIResponsesModel(name, provider=through)
    )


async def _bound(response: httpx2.Response) -> None:
    response.headers.pop("content-encoding", None)
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _Bounded(response.stream)


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, inner: httpx2.AsyncByteStream) -> None:
        self._inner = inner

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._inner:
            if (size := size + len(chunk)) > _MAX_REPLY_BYTES:
                raise ModelRefused(f"its reply is over {_MAX_REPLY_BYTES // 2**20} MiB")
            yield chunk

    async def aclose(self) -> None:
        await self._inner.aclose()
