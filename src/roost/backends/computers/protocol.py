"""What a server and a computer say to each other. Neither trusts the other.

The computer opens the *line*, a WebSocket, and sends a `Greeting`. Then each `Order` gets an `Answer`. To
launch a guest, it first opens one more WebSocket with the order's ticket. There binary messages are the
guest's stream, and a text message is a side's last: the server's says that the guest is to end, and the
computer's that it has, with its last words.
"""

from typing import Annotated, Literal

from pydantic import Field

from roost.schema.base import ErrorDetail, Model, matching
from roost.schema.computers import Terms
from roost.schema.limits import Limits
from roost.schema.mounts import WorkspacePath
from roost.schema.sandboxes import Environment

VERSION = 1
"""Of this, and of the guest's operations: a computer runs the guest of its own release."""

LINE_PATH, STREAM_PATH = "/computers/line", "/computers/stream"
MAX_MESSAGE = 2**20
LAST_WORDS = 2000

LEFT = 1000
"""The code with which a computer closes its line for good."""
DISMISSED = 4000
"""The server's, with the reason why the computer is not to come back."""

COPIES = ".roost-workspaces"
"""The folder in a root that holds the copies."""

Token = Annotated[str, matching(r"[a-z0-9]{1,64}", "must be letters and digits")]


class Greeting(Model):
    version: int
    terms: Terms
    mark: Token | None
    """It tells this folder of copies from any other. None if no workspace can live there."""


class Errand(Model):
    """Start a guest on the root."""

    type: Literal["errand"] = "errand"


class OnCopy(Model):
    folder: Token


class Tend(OnCopy):
    type: Literal["make", "find", "destroy"]


class Launch(OnCopy):
    """It has only those of a workspace's settings that give a sandbox no more reach."""

    type: Literal["launch"] = "launch"
    purpose: Literal["work", "maintenance", "skills"]
    limits: Limits = Limits()
    read_only: list[WorkspacePath] = Field([], max_length=64)
    hidden: list[WorkspacePath] = Field([], max_length=64)


class Order(Model):
    ticket: Token
    task: Annotated[Errand | Tend | Launch, Field(discriminator="type")]


class Answer(Model):
    ticket: Token
    error: ErrorDetail | None = None
    gone: bool = False
    environment: Environment | None = None
