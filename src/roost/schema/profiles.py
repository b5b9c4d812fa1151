"""Profiles: named settings that workspaces inherit live."""

from datetime import datetime

from pydantic import JsonValue, field_validator

from roost.schema.base import Input, Model
from roost.schema.settings import Settings


class ProfileFields(Input):
    settings: Settings = Settings()

    @field_validator("settings")
    @classmethod
    def _stands_alone(cls, settings: Settings) -> Settings:
        if settings.profile is not None:
            raise ValueError("a profile cannot have a profile")
        return settings


class Profile(Model):
    name: str
    settings: dict[str, JsonValue]
    """Only those that it gives."""
    workspaces: int
    """How many have it."""
    created_at: datetime
    updated_at: datetime
