"""What the loop needs of a model, and which model a name stands for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Protocol

import anyio

from roost.catalog.catalog import Catalog, ModelDefinition
from roost.catalog.models import DEFAULT
from roost.catalog.shapes import suggestion
from roost.config import Config
from roost.engine.history import Entry
from roost.errors import Forbidden, InvalidRequest, NoModel
from roost.loading import loading
from roost.schema.settings import ModelSettings
from roost.schema.tools import ToolInfo
from roost.schema.workspaces import Workspace
from roost.worker.egress.outlet import Outlet


@dataclass
class Memo:
    """What was worked out for a run's last question. Most of its history is in the next one too."""

    translations: dict[str, tuple[Entry, Any]] = field(default_factory=dict)
    """By id, each entry with its translation."""
    fitted: object = None
    """fitting.py's, whose types would have this module import pydantic-ai."""


@dataclass(frozen=True)
class Question:
    prompt: str
    history: Sequence[Entry]
    tools: Sequence[ToolInfo]
    temperature: float | None = None
    memo: Memo = field(default_factory=Memo)


class Model(Protocol):
    @property
    def name(self) -> str:
        """`provider:name`."""

    @property
    def context_window(self) -> int | None:
        """In tokens, if that is known."""

    async def reply(self, draft: Entry, question: Question, on_text: Callable[[str], None] | None) -> Entry:
        """`draft`, filled with the model's whole reply, in a form that a provider will accept back.

        It asks once. Raises ModelUnavailable or ModelRefused, with no credential in the message.
        """


class Models:
    """Sets a model up when a run first needs it, so that a server without one starts as well."""

    def __init__(self, config: Config, outlet_of: Callable[[str], Outlet]) -> None:
        self.retries = config.model_retries
        self._config = config
        self._outlet_of = outlet_of
        self._own: dict[tuple[str, int | None], Model] = {}
        self._connecting = anyio.Lock()

    def choose(self, ref: str | None, catalog: Catalog, settings: ModelSettings) -> ModelDefinition:
        """One without a URL and a key is reached with the server's, and so only if the settings allow it."""
        found = catalog.model(ref or DEFAULT)
        if found == DEFAULT:
            found = settings.default or self._config.model or _no_model()
        elif isinstance(found, str) and ":" not in found:
            known = [*catalog.models, *catalog.aliases]
            raise InvalidRequest(
                f"the workspace has no usable model {found!r}{suggestion(found, known)}",
                hint="define it in .roost/models/, or name one as provider:name",
            )
        if isinstance(found, str):
            provider, _, name = found.strip().partition(":")
            found = ModelDefinition(provider, name)
        if found.url or found.key:
            if not settings.declared:
                raise Forbidden(
                    f"the model {ref} has its own URL or key", hint="the setting models.declared forbids that"
                )
            return found
        granted = [(each or "").strip() for each in (self._config.model, settings.default)]
        if (name := _name(found)) not in granted and not any(
            fnmatchcase(name, each) for each in settings.allow
        ):
            raise Forbidden(
                f"this workspace may not use {name} with the server's key",
                hint="add it to the setting models.allow, or give the model a key of its own",
            )
        return found

    async def of(self, ref: str | None, catalog: Catalog, workspace: Workspace) -> Model:
        chosen = self.choose(ref, catalog, workspace.settings.models)
        if chosen.url or chosen.key:
            return await anyio.to_thread.run_sync(self._connect_declared, chosen, workspace)
        key = (_name(chosen), chosen.context_window)
        async with self._connecting:
            if key not in self._own:
                self._own[key] = await anyio.to_thread.run_sync(self._connect, *key)
            return self._own[key]

    @loading()
    def _connect(self, name: str, window: int | None) -> Model:
        from roost.engine.models.providers import COMPATIBLE, connect

        config = self._config
        is_default = name == (config.model or "").strip()
        if not (is_default or name.startswith(f"{COMPATIBLE}:")):
            return connect(name, url=None, key=None, window=window)
        key = config.model_key.get_secret_value() if config.model_key else None
        window = window or (config.model_context_window if is_default else None)
        return connect(name, url=config.model_url, key=key, window=window)

    @loading()
    def _connect_declared(self, definition: ModelDefinition, workspace: Workspace) -> Model:
        from roost.engine.models.declared import connect

        return connect(definition, self._outlet_of(workspace.id))


def _name(definition: ModelDefinition) -> str:
    return f"{definition.provider}:{definition.name}" if definition.name else definition.provider


def _no_model() -> str:
    raise NoModel(
        "no model is set",
        hint="start the server with ROOST_MODEL=anthropic:NAME and ANTHROPIC_API_KEY, with "
        "ROOST_MODEL=openai:NAME and OPENAI_API_KEY, or with ROOST_MODEL=openai-compatible:NAME "
        "and ROOST_MODEL_URL",
    )
