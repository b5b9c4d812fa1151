"""Commands, and the processes that run them."""

import base64
from typing import Annotated, Literal

from pydantic import AfterValidator, AwareDatetime, Field

from roost.schema.base import ErrorDetail, Input, Model, NoNul, SandboxPath, Variables

DEFAULT_TIMEOUT_S = 300
MAX_COMMAND_BYTES = 128_000  # Linux takes no longer argument than 128 KiB

StreamName = Literal["stdout", "stderr"]
SignalName = Literal[
    "SIGHUP", "SIGINT", "SIGQUIT", "SIGKILL", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGSTOP", "SIGCONT"
]


def _fits_an_argument(command: str) -> str:
    if len(command.encode()) > MAX_COMMAND_BYTES:
        raise ValueError(f"is longer than {MAX_COMMAND_BYTES} bytes; write it to a file and run that")
    return command


CommandLine = Annotated[str, Field(min_length=1), NoNul, AfterValidator(_fits_an_argument)]
Seconds = Annotated[float, Field(ge=0, le=30 * 86400)]


class Command(Input):
    command: CommandLine
    """Run by `bash -c`."""
    cwd: SandboxPath = "."
    env: Variables = {}
    stdin: str | None = None
    """Its whole input. Without it a foreground command reads end-of-file, and a background one waits."""
    stdin_open: bool = False
    """Keep stdin open for the process's `input` route, whatever `stdin` and `background` say."""
    timeout_s: Seconds | None = None
    """End it and all its descendants after this long. 0 is never; null is 300, or never in the background."""
    background: bool = False
    """Answer as soon as it has started."""


class Ending(Model):
    """How a command ended."""

    exit_code: int | None = None
    """Null while it runs. 128 plus the number when a signal ended it."""
    signal: str | None = None
    timed_out: bool = False
    cause: str | None = None
    """Why it was ended, when it did not end by itself."""


class CommandResult(Ending):
    process_id: str
    stdout: str = ""
    stderr: str = ""
    truncated: bool = False
    """The middle of a stream was left out; a line in its place says how much, and where the log is."""
    left_running: bool = False
    """It has exited, and processes that it started live on."""
    hint: str | None = None


class Child(Model):
    pid: int
    command: str


class Process(Ending):
    id: str
    command: str
    cwd: str
    pid: int
    background: bool
    running: bool
    """The command itself, or something that it started, is alive."""
    children: list[Child]
    """All that is alive of it."""
    terminal: bool
    service: bool = False
    """It is an MCP server, which Roost started. Its stdout is not kept."""
    started_at: AwareDatetime
    finished_at: AwareDatetime | None = None
    stdout_size: int
    stderr_size: int


class ProcessOutput(CommandResult):
    stdout_offset: int
    """Pass both offsets back to get only what is new."""
    stderr_offset: int


class Signal(Input):
    signal: SignalName = "SIGTERM"


class Started(Model):
    type: Literal["started"] = "started"
    process_id: str


class Output(Model):
    type: Literal["output"] = "output"
    stream: StreamName
    text: str
    """Never splits a character."""
    base64: str | None = None
    """The exact bytes, given only when they are not UTF-8."""
    offset: int
    """The stream's position after this piece."""

    @property
    def data(self) -> bytes:
        return self.text.encode() if self.base64 is None else base64.b64decode(self.base64)


def output_of(stream: StreamName, data: bytes, offset: int) -> Output:
    try:
        return Output(stream=stream, text=data.decode(), offset=offset)
    except UnicodeDecodeError:
        exact = base64.b64encode(data).decode()
        return Output(stream=stream, text=data.decode(errors="replace"), base64=exact, offset=offset)


class Omitted(Model):
    """The reader came too late for this much of a stream."""

    type: Literal["omitted"] = "omitted"
    stream: StreamName
    size: int


class Exited(Ending):
    type: Literal["exited"] = "exited"
    left_running: bool = False
    hint: str | None = None


class StreamFailed(Model):
    """The last event of any stream that broke after its status was sent."""

    type: Literal["error"] = "error"
    error: ErrorDetail


ProcessEvent = Annotated[Started | Output | Omitted | Exited, Field(discriminator="type")]
