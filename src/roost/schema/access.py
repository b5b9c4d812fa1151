"""Scoped tokens and secrets."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from roost.schema.base import Input, Model, Name, NoNul, matching
from roost.schema.settings import Settings

Permission = Literal["read", "write", "execute", "create", "approve"]
Label = Annotated[str, matching(r"\w[\w./-]{0,127}=[^\0]{0,1024}", "must be KEY=VALUE")]


class NewToken(Input):
    name: Annotated[str, Field(max_length=200), NoNul] | None = None
    """For people: what it is for."""
    workspaces: list[Name] | None = Field(None, max_length=1000)
    """Its scope, by ids or names. Those that it creates are added."""
    label: Label | None = None
    """Or its scope by `KEY=VALUE`: whichever workspaces have this label. Those that it creates get it."""
    permissions: list[Permission] = Field(min_length=1, max_length=16)
    settings: Settings = Settings()
    """Those of every workspace that it creates."""
    ttl_s: float | None = Field(None, gt=0, le=3650 * 86400)
    """It expires this long from now."""

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if (self.workspaces is None) == (self.label is None):
            raise ValueError("a token is scoped to workspaces or to a label; give one of the two")
        if self.settings != Settings() and "create" not in self.permissions:
            raise ValueError("settings are for the workspaces that a token creates; add that permission")
        return self


class Token(Model):
    id: str
    name: str | None
    workspaces: list[str] | None
    """Their ids."""
    label: str | None
    permissions: list[Permission]
    settings: Settings
    created_at: datetime
    expires_at: datetime | None


class IssuedToken(Token):
    token: str = Field(repr=False)
    """What to send as the bearer. Only its hash is kept, so this is the one time that it is shown."""


class SecretValue(Input):
    # A shorter one would be met by chance, and masked, in other text.
    value: Annotated[str, Field(min_length=8, max_length=32_000, repr=False), NoNul]


class Secret(Model):
    """All that can be read of a secret."""

    name: str
    created_at: datetime
    updated_at: datetime
