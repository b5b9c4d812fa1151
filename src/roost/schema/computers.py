"""The users' own machines, which dial in and offer a folder to work in."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from roost.schema.base import Input, Model, Name, printable

KEY_PREFIX = "computer_"
KEY_VARIABLE = "ROOST_COMPUTER_KEY"

_Text = Annotated[str, Field(max_length=4096), AfterValidator(printable)]


class Terms(Model):
    """What a computer offers. It is the one to enforce them, and the server has only its word."""

    root: _Text
    system: _Text
    read_only: bool
    commands: Literal["isolated", "unisolated", "refused"]
    enforced: dict[_Text, bool] = Field(max_length=64)
    """For each kind of isolation and each limit, whether it holds there."""

    @property
    def isolated(self) -> bool:
        return self.commands == "isolated"


class NewComputer(Input):
    name: Name


class Computer(Model):
    name: str
    created_at: datetime
    online: bool
    last_seen_at: datetime | None
    terms: Terms | None
    """As it last stated them. Null until it has connected."""


class IssuedComputer(Computer):
    key: str
    """For `roost connect`. It is shown only this once."""
