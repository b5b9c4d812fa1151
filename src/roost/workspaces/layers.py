"""Settings in layers. Each is only what was chosen, so that the rest goes on following the one below."""

from collections.abc import Mapping
from datetime import datetime, timedelta

import sqlalchemy as sa
from pydantic import JsonValue, ValidationError

from roost.db.tables import profiles
from roost.errors import InvalidRequest
from roost.schema.base import explain, now
from roost.schema.settings import Settings

Layer = dict[str, JsonValue]


def chosen(settings: Settings) -> Layer:
    return settings.model_dump(mode="json", exclude_unset=True)


def overlay(below: Mapping[str, JsonValue], above: Mapping[str, JsonValue]) -> Layer:
    """Mappings merge, null chooses nothing, and any other value replaces."""
    merged = dict(below)
    for name, value in above.items():
        old = merged.get(name)
        if isinstance(old, dict) and isinstance(value, dict):
            merged[name] = overlay(old, value)
        elif value is not None:
            merged[name] = value
    return merged


def combined(below: Layer, above: Layer) -> Settings:
    try:
        return Settings.model_validate(overlay(below, above))
    except ValidationError as error:
        raise InvalidRequest(
            f"the settings do not go with those that they inherit: {explain(error.errors())}",
            hint="nothing was changed",
        ) from error


def effective(connection: sa.Connection, own: Settings) -> Settings:
    """`own` over its profile."""
    if own.profile is None:
        return own
    inherited = connection.scalar(sa.select(profiles.c.settings).where(profiles.c.name == own.profile))
    if inherited is None:
        raise InvalidRequest(
            f"there is no profile {own.profile!r}", hint="`roost profile list` shows those that exist"
        )
    return combined(inherited, chosen(own))


def differing(old: Settings, new: Settings) -> list[str]:
    return [name for name, value in new if value != getattr(old, name)]


def deadline(settings: Settings) -> datetime | None:
    return None if settings.ttl_s is None else now() + timedelta(seconds=settings.ttl_s)
