"""What the loop needs of a model, and the server's own."""

from collections.abc import Callable, Sequence
from typing import Protocol

import anyio

from roost.config import Config
from roost.engine.history import Entry
from roost.errors import NoModel
from roost.schema.tools import ToolInfo


class Model(Protocol):
    async def reply(
        self,
        draft: Entry,
        *,
        prompt: str,
        history: Sequence[Entry],
        tools: Sequence[ToolInfo],
        on_text: Callable[[str], None],
    ) -> Entry:
        """`draft`, filled with the model's whole reply, in a form that a provider will accept back.

        Raises ModelUnavailable or ModelRefused, with no credential in the message.
        """


class Models:
    """Sets a model up when a run first needs it, so that a server without one starts as well."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._default: Model | None = None
        self._connecting = anyio.Lock()

    async def default(self) -> Model:
        if (name := self._config.model) is None:
            raise NoModel(
                "no model is set",
                hint="start the server with ROOST_MODEL=anthropic:NAME and ANTHROPIC_API_KEY, with "
                "ROOST_MODEL=openai:NAME and OPENAI_API_KEY, or with ROOST_MODEL=openai-compatible:NAME "
                "and ROOST_MODEL_URL",
            )
        async with self._connecting:
            if self._default is None:
                self._default = await anyio.to_thread.run_sync(_connect, name, self._config)
            return self._default


def _connect(name: str, config: Config) -> Model:
    from roost.engine.models.providers import connect

    key = config.model_key.get_secret_value() if config.model_key else None
    return connect(name, url=config.model_url, key=key)
