"""A spec file. As in the engines, a field that is not known makes it invalid."""

import posixpath
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_camel

from roost.backends.cdi.parsing import parse
from roost.schema.base import explain, matching

SUFFIXES = (".json", ".yaml")

_MAX_BYTES = 16 * 2**20
_Path = Annotated[
    str,
    matching(r"/[^\0]*", "is not an absolute path"),
    AfterValidator(lambda path: posixpath.normpath("/" + path.lstrip("/"))),
]


def _in_its_base(given: object) -> object:
    """Such as a mode of 0660."""
    if isinstance(given, str) and re.fullmatch(r"0o?[0-7]+|0x[0-9a-fA-F]+", given):
        return int(given, 16 if "x" in given else 8)
    return given


_Id = Annotated[int, Field(ge=0, lt=2**32), BeforeValidator(_in_its_base)]


class Broken(Exception):
    """A spec cannot be used."""


class _Part(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", frozen=True, defer_build=True, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_is_absent(cls, given: Any) -> Any:
        """So it is to Go, in which specs are written and read."""
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if value not in (None, "")}


class DeviceNode(_Part):
    path: _Path
    host_path: _Path | None = None
    type: Literal["b", "c", "u", "p"] | None = None
    major: _Id = 0
    minor: _Id = 0
    file_mode: _Id | None = None
    permissions: Annotated[str, matching(r"[rwm]+|none", "is not made of r, w and m")] = "rwm"
    uid: _Id | None = None
    gid: _Id | None = None


class Mount(_Part):
    host_path: str = Field(pattern=r"^[^\x00]+$")
    container_path: _Path
    type: str | None = None
    options: tuple[str, ...] = ()

    @property
    def is_bind(self) -> bool:
        return self.type == "bind" or bool({"bind", "rbind"} & {*self.options})

    @property
    def writable(self) -> bool:
        return "ro" not in self.options


class Hook(_Part):
    hook_name: str
    path: _Path
    args: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    timeout: int | None = None


class ContainerEdits(_Part):
    env: list[Annotated[str, matching(r"[^=\0]+=[^\0]*", "is not NAME=VALUE")]] = []
    device_nodes: list[DeviceNode] = []
    mounts: list[Mount] = []
    hooks: list[Hook] = []
    additional_gids: list[_Id] = []
    intel_rdt: dict[str, Any] | None = None
    net_devices: list[dict[str, Any]] = []


class Device(_Part):
    name: Annotated[str, matching(r"(?a)[^\W_]([\w.:-]*[^\W_])?", "is not a device's name")]
    annotations: dict[str, str | None] = {}
    container_edits: ContainerEdits = Field(default_factory=ContainerEdits)


class Spec(_Part):
    cdi_version: Annotated[str, matching(r"v?[01]\.\d+\.\d+", "is not a version from 0.3.0 to 1.x")]
    kind: Annotated[str, matching(r"(?a)[\w.-]+/[\w.-]+", "is not VENDOR/CLASS")]
    annotations: dict[str, str | None] = {}
    devices: list[Device] = Field(min_length=1)
    container_edits: ContainerEdits = Field(default_factory=ContainerEdits)
    """For any of its devices."""


def read(file: Path) -> Spec:
    if file.suffix not in SUFFIXES:
        raise Broken(f"engines read only files whose names end in {' or '.join(SUFFIXES)}; rename it")
    try:
        if not file.is_file() or file.stat().st_size > _MAX_BYTES:
            raise Broken("it is not a file of a spec's size")
        if not (content := file.read_bytes()).strip():
            raise Broken("it is empty")
        return Spec.model_validate(parse(content, file.suffix))
    except OSError as error:
        raise Broken(error.strerror) from error
    except ValidationError as error:
        raise Broken(explain(error.errors())) from error
    except ValueError as error:
        raise Broken(str(error)[:300]) from error


def is_meant(file: Path) -> bool:
    """Whether someone would take it for a spec."""
    return file.suffix.lower() in (*SUFFIXES, ".yml")
