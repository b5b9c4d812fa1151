"""envd's messages, as ProtoJSON spells them. Those with the same fields share a model."""

import base64
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, PlainSerializer, model_validator
from pydantic.alias_generators import to_camel

from roost.schema.base import Model, NoNul, VariableName, fit_a_process

Bytes = Annotated[bytes, PlainSerializer(lambda data: base64.b64encode(data).decode())]
Int64 = Annotated[int, PlainSerializer(str)]
Text = Annotated[str, NoNul]
Path = Annotated[str, Field(max_length=4096), NoNul]
Tag = Annotated[str, Field(max_length=1000)]
Extent = Annotated[int, Field(ge=0, lt=2**16)]

FileType = Literal["FILE_TYPE_UNSPECIFIED", "FILE_TYPE_FILE", "FILE_TYPE_DIRECTORY", "FILE_TYPE_SYMLINK"]
EventType = Literal[
    "EVENT_TYPE_CREATE", "EVENT_TYPE_WRITE", "EVENT_TYPE_REMOVE", "EVENT_TYPE_RENAME", "EVENT_TYPE_CHMOD"
]
Signal = Literal["SIGNAL_SIGTERM", 15, "SIGNAL_SIGKILL", 9]


class Message(Model):
    """Also the empty one. What a newer SDK adds is ignored."""

    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, val_json_bytes="base64", defer_build=False
    )


class Size(Message):
    cols: Extent = 80
    rows: Extent = 24


class Pty(Message):
    size: Size = Size()


class ProcessConfig(Message):
    cmd: Annotated[Path, Field(min_length=1)]
    args: list[Text] = []
    envs: Annotated[dict[VariableName, Text], AfterValidator(fit_a_process)] = {}
    cwd: Path | None = None


class ProcessSelector(Message):
    pid: Annotated[int, Field(ge=0, lt=2**32)] | None = None
    tag: Tag | None = None

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        if (self.pid is None) == (self.tag is None):
            raise ValueError("must have a pid or a tag")
        return self


class ProcessRequest(Message):
    process: ProcessSelector


class StartRequest(Message):
    process: ProcessConfig
    pty: Pty | None = None
    tag: Tag | None = None
    stdin: bool = True


class UpdateRequest(ProcessRequest):
    pty: Pty | None = None


class SendSignalRequest(ProcessRequest):
    signal: Signal


class ProcessInput(Message):
    stdin: Bytes | None = None
    pty: Bytes | None = None


class SendInputRequest(ProcessRequest):
    input: ProcessInput


class InputData(Message):
    input: ProcessInput


class StreamInputRequest(Message):
    start: ProcessRequest | None = None
    data: InputData | None = None
    keepalive: Message | None = None


class ProcessInfo(Message):
    config: ProcessConfig
    pid: int
    tag: str | None


class ListResponse(Message):
    processes: list[ProcessInfo]


class StartEvent(Message):
    pid: int


class DataEvent(Message):
    stdout: Bytes | None = None
    stderr: Bytes | None = None
    pty: Bytes | None = None


class EndEvent(Message):
    exit_code: int
    exited: bool
    status: str
    error: str | None


class ProcessEvent(Message):
    start: StartEvent | None = None
    data: DataEvent | None = None
    end: EndEvent | None = None
    keepalive: Message | None = None


class ProcessResponse(Message):
    event: ProcessEvent


class PathRequest(Message):
    path: Path = ""


class MoveRequest(Message):
    source: Path = ""
    destination: Path = ""


class ListDirRequest(PathRequest):
    depth: Annotated[int, Field(ge=0, lt=2**32)] = 0


class WatchRequest(PathRequest):
    recursive: bool = False
    include_entry: bool = False


class Watcher(Message):
    watcher_id: Tag


class EntryInfo(Message):
    name: str
    type: FileType
    path: str
    size: Int64
    mode: int
    permissions: str
    owner: str
    group: str
    modified_time: datetime
    symlink_target: str | None
    metadata: dict[str, str]


class EntryResponse(Message):
    entry: EntryInfo


class ListDirResponse(Message):
    entries: list[EntryInfo]


class FilesystemEvent(Message):
    name: str
    type: EventType
    entry: EntryInfo | None


class WatchDirResponse(Message):
    start: Message | None = None
    filesystem: FilesystemEvent | None = None
    keepalive: Message | None = None


class WatcherEvents(Message):
    events: list[FilesystemEvent]
