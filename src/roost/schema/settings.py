"""A workspace's settings: whatever grants or guards power, and so changes only through the API."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag

from roost.schema.approvals import ApprovalPolicy
from roost.schema.base import Input, Name, SandboxPath, VariableName, VariableValue, fit_a_process, matching
from roost.schema.commands import Seconds
from roost.schema.extensions import Extensions
from roost.schema.hooks import Hook
from roost.schema.limits import Limits
from roost.schema.mounts import WORKSPACE, Mount, WorkspacePath, absolute
from roost.schema.network import Network
from roost.schema.sessions import ModelName, RunLimits

MAX_TTL_S = 3650 * 86400

BackendName = Literal[
    "bubblewrap", "nsjail", "docker", "containerd", "apple", "kubernetes", "host", "e2b", "computer"
]
ImageName = Annotated[
    str,
    matching(
        r"(?=.{1,512}$)([A-Za-z0-9][A-Za-z0-9.-]*(:\d+)?/)?[a-z0-9]+((/|[._-]+)[a-z0-9]+)*"
        r"(:\w[A-Za-z0-9_.-]*)?(@sha256:[0-9a-f]{64})?",
        "must be an image's name, such as python:3.13-slim",
    ),
]


def _a_glob(pattern: str) -> str:
    if not absolute(pattern).startswith(f"{WORKSPACE}/") or ".." in pattern.split("/"):
        raise ValueError(f"{pattern[:80]!r} does not name files in {WORKSPACE}; `**` is all of them")
    if pattern.count("{") > 8 or pattern.count(",") > 14:
        raise ValueError(f"{pattern[:80]!r} has too many alternatives; give several patterns")
    return pattern


def _device_names(given: object) -> object:
    texts = [given] if isinstance(given, str) else given
    if not (isinstance(texts, list) and all(isinstance(text, str) for text in texts)):
        return given
    return list(dict.fromkeys(name for text in texts for name in re.findall(r"[^,\s\ufeff]+", text)))


_Devices = Annotated[
    list[Annotated[str, Field(max_length=512)]],
    Field(max_length=64),
    BeforeValidator(_device_names, json_schema_input_type=list[str] | str),
]


class SecretRef(Input):
    secret: Name
    """The name of the secret whose value the variable has."""


# Told apart beforehand, so that a fault in one kind is not reported for both.
_Variable = Annotated[
    Annotated[VariableValue, Tag("text")] | Annotated[SecretRef, Tag("reference")],
    Discriminator(lambda value: "reference" if isinstance(value, dict | SecretRef) else "text"),
]


class RunSettings(RunLimits):
    max_steps: int = Field(200, ge=1, le=100_000)


class ModelSettings(Input):
    default: ModelName | None = None
    """`provider:name`, in place of the server's model, with the server's key for that provider."""
    allow: list[ModelName] = Field([], max_length=64)
    """Patterns such as `anthropic:*`: what else sessions and files may ask for with the server's keys."""
    declared: bool = True
    """Whether files may define models with their own URL or key."""


class Settings(Input):
    profile: Name | None = None
    """Named settings, inherited live, that the rest override."""
    backend: BackendName | None = None
    """How the sandbox is isolated. The server's default when null."""
    computer: Name | None = None
    """With the backend `computer`: the one that the workspace lives on."""
    computers: list[Name] = Field([], max_length=32)
    """Those at whose roots the built-in tools may be aimed."""
    image: ImageName | None = None
    """What a container starts from. The server's default when null."""
    devices: _Devices = []
    """CDI names such as `nvidia.com/gpu=0`: a list, or text with commas or line breaks between them."""
    limits: Limits = Limits()
    env: Annotated[dict[VariableName, _Variable], Field(max_length=256), AfterValidator(fit_a_process)] = {}
    """Variables for every command: text, or `{"secret": NAME}`.

    In `PATH`, `$PATH` stands for the sandbox's own.
    """
    read_only: list[WorkspacePath] = Field([], max_length=64)
    """Files and folders of the workspace that nothing in the sandbox can change, move or delete."""
    hidden: list[WorkspacePath] = Field([], max_length=64)
    """Files and folders of the workspace whose content the sandbox cannot reach."""
    mounts: list[Mount] = Field([], max_length=32)
    network: Network = Network()
    idle_s: Seconds | None = None
    """Flush and stop the sandbox once it has been unused this long. 0 is never; null is the server's."""
    keep_awake: bool = False
    """A background process counts as use."""
    ttl_s: float | None = Field(None, gt=0, le=MAX_TTL_S)
    """Delete the workspace this long after this was last given."""
    artifacts: list[Annotated[SandboxPath, AfterValidator(_a_glob)]] = Field([], max_length=64)
    """Globs. The files that match are kept at each run's end, and outlive the workspace."""
    extensions: Extensions = Extensions()
    """Which of the server's skills, MCP servers and plugins are bound. An agent can only narrow it."""
    approval: ApprovalPolicy = ApprovalPolicy()
    models: ModelSettings = ModelSettings()
    runs: RunSettings = RunSettings()
    """The most that one run may take. An agent or a message can only narrow it."""
    hooks: list[Hook] = Field([], max_length=32)
    """The operator's. They run after those that the workspace declares, and no file can turn them off."""
    desktop: bool = False
    """A screen with a browser, which people see over VNC and agents drive with `browser` and `computer`."""
    root: bool = False
    """Commands may act as root inside the sandbox, as with `sudo`."""
    protect_git: bool = True
    """Keep an attached project's `.git/hooks` and `.git/config` read-only, since the host executes them."""
