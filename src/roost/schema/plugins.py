"""Plugins: how one is installed and changed, and how it fares."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, JsonValue

from roost.schema.base import Input, Model, matching
from roost.schema.packages import GitSource

OPTIONS_HEADER = "Roost-Plugin"
SHIPPED = ("knowledge", "webhook")
SETTINGS = ("backend", "env", "limits", "mounts", "network")
"""Those of a workspace's settings that mean something for a plugin's sandbox."""

# So that `NAME__TOOL` is a name that every provider takes, and has only one reading.
PluginName = Annotated[
    str, matching(r"[a-z][a-z0-9-]{0,31}", "must be 1 to 32 of a-z, 0-9 and '-', led by a letter")
]
PluginState = Literal["disabled", "unconfigured", "starting", "ready", "failed"]


def _of_a_sandbox(settings: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if others := settings.keys() - SETTINGS:
        raise ValueError(f"a plugin has no setting {min(others)[:80]!r}, only {', '.join(SETTINGS)}")
    return settings


class PluginValues(Input):
    config: dict[str, JsonValue] = {}
    """The fields to change. Null removes one, and `[secret]` leaves a secret as it is."""
    settings: Annotated[dict[str, JsonValue], AfterValidator(_of_a_sandbox)] = {}
    """A merge patch of its sandbox's `backend`, `env`, `limits`, `mounts` and `network`."""


class PluginChanges(PluginValues):
    enabled: bool | None = None


class PluginOptions(PluginValues):
    name: PluginName | None = None
    """The one in its `plugin.yaml` when null. Under another, a plugin can be installed twice."""
    upgrade: bool = False
    """Take the place of the plugin of this name, with its configuration, settings, data and events."""


class NewPlugin(PluginOptions):
    source: PluginName | None = None
    """The name of a plugin that comes with Roost."""
    git: GitSource | None = None
    """With neither this nor `source`, an upgrade comes from where the plugin came."""


class PluginOrigin(Model):
    kind: Literal["shipped", "archive", "git"]
    git: GitSource | None = None
    commit: str | None = None


class Plugin(Model):
    name: str
    version: str
    description: str
    origin: PluginOrigin
    events: list[str]
    """The types that it listens to, or globs."""
    tools: list[str]
    """By the names under which they are called."""
    knowledge: bool
    config_schema: dict[str, JsonValue]
    """A JSON Schema. The fields that are `writeOnly` are secret."""
    config: dict[str, JsonValue]
    """What was given, with `[secret]` for each secret."""
    settings: dict[str, JsonValue]
    enabled: bool
    state: PluginState
    error: str | None
    """What its configuration lacks, or why it last failed."""
    restarts: int
    held_up: int
    """How many workspaces' events wait behind one that it has failed to take."""
    delivery_error: str | None
    """Why, for one of them."""
    created_at: datetime
    updated_at: datetime


class PluginLog(Model):
    text: str
    """The end of its stderr, over its latest starts."""
