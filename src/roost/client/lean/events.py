"""What `roost exec` reads of the events in `roost.schema.commands`. A test holds these to the models."""

from base64 import b64decode
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

StreamName = Literal["stdout", "stderr"]


class Started(NamedTuple):
    process_id: str


class Output(NamedTuple):
    stream: StreamName
    text: str
    base64: str | None = None

    @property
    def data(self) -> bytes:
        return self.text.encode() if self.base64 is None else b64decode(self.base64)


class Omitted(NamedTuple):
    stream: StreamName
    size: int


class Exited(NamedTuple):
    exit_code: int | None = None
    timed_out: bool = False
    cause: str | None = None
    hint: str | None = None


Event = Started | Output | Omitted | Exited

KINDS: dict[str, type[Event]] = {"started": Started, "output": Output, "omitted": Omitted, "exited": Exited}


def event_of(fields: Mapping[str, Any]) -> Event | None:
    """None if its type is newer than this client."""
    kind = KINDS.get(fields["type"])
    return kind(**{name: fields[name] for name in kind._fields if name in fields}) if kind else None
