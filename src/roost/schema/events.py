"""The entries of a workspace's event log."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from roost.schema.approvals import ApprovalStatus
from roost.schema.base import ErrorDetail, Model, now
from roost.schema.commands import Ending
from roost.schema.desktop import Viewer
from roost.schema.files import FileAction
from roost.schema.hooks import HookEvent, HookSource
from roost.schema.mcp_servers import McpPhase
from roost.schema.network import Connection
from roost.schema.sandboxes import MountInfo
from roost.schema.sessions import RunStatus, StopReason, Todo, Usage
from roost.schema.snapshots import Progress, Reason, VersionReason


class BaseEvent(Model):
    type: str
    seq: int = 0
    """Its place in the workspace's log, from 1 and without gaps."""
    time: datetime = Field(default_factory=now)
    workspace_id: str
    sandbox_id: str | None = None
    """The child workspace in which it happened. Null for the workspace's own sandbox."""
    computer: str | None = None
    """That on which a tool was called, or on which something followed from a call that was aimed there."""
    session_id: str | None = None
    run_id: str | None = None


class WorkspaceCreated(BaseEvent):
    type: Literal["workspace.created"] = "workspace.created"
    name: str


class WorkspaceChanged(BaseEvent):
    type: Literal["workspace.changed"] = "workspace.changed"
    fields: list[str]


class SandboxStarted(BaseEvent):
    type: Literal["sandbox.started"] = "sandbox.started"
    backend: str


class SandboxStopped(BaseEvent):
    type: Literal["sandbox.stopped"] = "sandbox.stopped"
    reason: str


class SandboxPaused(BaseEvent):
    """Through E2B's API, or at the deadline that was set there."""

    type: Literal["sandbox.paused"] = "sandbox.paused"
    processes_kept: bool


class SandboxResumed(BaseEvent):
    type: Literal["sandbox.resumed"] = "sandbox.resumed"
    processes_kept: bool
    """False if it had to start afresh from its files."""


class SandboxFailure(BaseEvent):
    type: Literal["sandbox.failed"] = "sandbox.failed"
    error: ErrorDetail


class CopyMaterialized(BaseEvent):
    type: Literal["copy.materialized"] = "copy.materialized"
    set_aside: str | None = None
    """Where the files of an earlier copy, which could not be trusted, now lie on the worker's disk."""


class CopyLost(BaseEvent):
    """A copy went before all of it was saved. The next use starts from what the store has."""

    type: Literal["copy.lost"] = "copy.lost"
    message: str
    """What happened, and what is lost."""


class CopyEvicted(BaseEvent):
    type: Literal["copy.evicted"] = "copy.evicted"
    reason: str


class SystemDiscarded(BaseEvent):
    """What root had made of a container's system is gone. The workspace's files are all there."""

    type: Literal["system.discarded"] = "system.discarded"
    reason: str


class SnapshotCreated(BaseEvent):
    """A checkpoint too."""

    type: Literal["snapshot.created"] = "snapshot.created"
    snapshot_id: str
    name: str | None
    reason: Reason
    changed: int


class SnapshotDeleted(BaseEvent):
    """On request. Retention sends none."""

    type: Literal["snapshot.deleted"] = "snapshot.deleted"
    snapshot_id: str


class CheckpointFailed(BaseEvent):
    """Sent once, however often the retries fail in the same way."""

    type: Literal["checkpoint.failed"] = "checkpoint.failed"
    error: ErrorDetail


class VersionAdded(BaseEvent):
    """A restore, an undo or an import has been done."""

    type: Literal["version.added"] = "version.added"
    number: int
    reason: VersionReason
    detail: str


class ArtifactKept(BaseEvent):
    type: Literal["artifact.kept"] = "artifact.kept"
    artifact_id: str
    path: str


class TaskProgress(BaseEvent, Progress):
    """Twice a second, for work that takes longer than that."""

    type: Literal["task.progress"] = "task.progress"


class CommandFinished(BaseEvent, Ending):
    type: Literal["command.finished"] = "command.finished"
    process_id: str
    command: str


class ProcessStarted(BaseEvent):
    """A command went to the background."""

    type: Literal["process.started"] = "process.started"
    process_id: str
    command: str


class FileChanged(BaseEvent):
    """A change made through the file routes or the file tools."""

    type: Literal["file.changed"] = "file.changed"
    action: FileAction
    path: str
    source: str | None = None
    """Where it was moved from."""


class MountAttached(BaseEvent):
    """A starting sandbox was given something beyond the usual."""

    type: Literal["mount.attached"] = "mount.attached"
    mount: MountInfo


class MountSynced(BaseEvent):
    """Files have passed between an S3 mount and its prefix."""

    type: Literal["mount.synced"] = "mount.synced"
    url: str
    direction: Literal["in", "out"]
    copied: int
    deleted: int
    conflicts: list[str]
    """Changed on both sides. The object stays, and the file lies beside it as `KEY.conflict-TIME`."""
    skipped: list[str]
    """Objects that cannot be files, and files that cannot be objects."""


class NetworkConnected(BaseEvent, Connection):
    type: Literal["network.connected"] = "network.connected"


class NetworkRefused(BaseEvent, Connection):
    """The rules forbid a connection, or have come to forbid one that was open."""

    type: Literal["network.refused"] = "network.refused"
    reason: str


class NetworkFailed(BaseEvent, Connection):
    """A connection was allowed, and could not be made."""

    type: Literal["network.failed"] = "network.failed"
    reason: str


class DesktopStarted(BaseEvent):
    type: Literal["desktop.started"] = "desktop.started"


class DesktopFailed(BaseEvent):
    """One of its programs has ended, and will be started again."""

    type: Literal["desktop.failed"] = "desktop.failed"
    reason: str


class DesktopViewed(BaseEvent):
    type: Literal["desktop.viewed"] = "desktop.viewed"
    viewer: Viewer
    connected: bool
    """False when it leaves."""


class DesktopControlled(BaseEvent):
    type: Literal["desktop.controlled"] = "desktop.controlled"
    by: Literal["person", "agent"]


class ToolStarted(BaseEvent):
    type: Literal["tool.started"] = "tool.started"
    call_id: str
    tool: str
    via: Literal["run", "api", "mcp"]
    arguments: dict[str, JsonValue]
    """Long values are cut."""


class ToolFinished(BaseEvent):
    type: Literal["tool.finished"] = "tool.finished"
    call_id: str
    tool: str
    ok: bool
    text: str
    """Cut when long; the session's messages have all of it."""
    duration_s: float


class HookFinished(BaseEvent):
    type: Literal["hook.finished"] = "hook.finished"
    hook: str
    source: HookSource
    event: HookEvent
    subject: str
    outcome: Literal["passed", "rewrote", "blocked", "failed"]
    detail: str | None
    """Why it blocked or failed, or which keys it rewrote."""
    duration_s: float


class McpServerReady(BaseEvent):
    type: Literal["mcp_server.ready"] = "mcp_server.ready"
    name: str
    tools: int


class McpServerFailed(BaseEvent):
    type: Literal["mcp_server.failed"] = "mcp_server.failed"
    name: str
    phase: McpPhase
    error: str


class ApprovalRequested(BaseEvent):
    """`GET /approvals/{id}` has the whole call."""

    type: Literal["approval.requested"] = "approval.requested"
    approval_id: str
    tool: str
    cause: str


class ApprovalDecided(BaseEvent):
    type: Literal["approval.decided"] = "approval.decided"
    approval_id: str
    status: ApprovalStatus
    reason: str | None


class SessionCompacted(BaseEvent):
    """From here on the model is shown this summary in place of what came before it."""

    type: Literal["session.compacted"] = "session.compacted"
    message_id: str
    trigger: Literal["auto", "manual"]


class SessionRewound(BaseEvent):
    type: Literal["session.rewound"] = "session.rewound"
    run_ids: list[str]
    """No longer part of its history."""


class SessionDeleted(BaseEvent):
    """Ends the session's stream."""

    type: Literal["session.deleted"] = "session.deleted"


class RunQueued(BaseEvent):
    type: Literal["run.queued"] = "run.queued"
    message_id: str


class RunStarted(BaseEvent):
    type: Literal["run.started"] = "run.started"


class RunSteered(BaseEvent):
    """A message will join the run at its next step."""

    type: Literal["run.steered"] = "run.steered"
    message_id: str


class RunRetrying(BaseEvent):
    """The model will be asked again. What was streamed of the failed reply is dropped."""

    type: Literal["run.retrying"] = "run.retrying"
    attempt: int
    delay_s: float
    error: ErrorDetail


class RunDelegated(BaseEvent):
    """A subagent has its own session, with its own events."""

    type: Literal["run.delegated"] = "run.delegated"
    call_id: str
    agent: str
    child_session_id: str
    child_run_id: str


class AgentSwitched(BaseEvent):
    type: Literal["agent.switched"] = "agent.switched"
    agent: str


class TodosChanged(BaseEvent):
    type: Literal["todos.changed"] = "todos.changed"
    todos: list[Todo]


class RunWarning(BaseEvent):
    type: Literal["run.warning"] = "run.warning"
    message: str


class MessageDelta(BaseEvent):
    """More of the model's reply. A reply that a crash cut short starts over under a new `message_id`."""

    type: Literal["message.delta"] = "message.delta"
    message_id: str
    text: str


class MessageCompleted(BaseEvent):
    type: Literal["message.completed"] = "message.completed"
    message_id: str
    usage: Usage


class RunFinished(BaseEvent):
    """Always a run's last event."""

    type: Literal["run.finished"] = "run.finished"
    status: RunStatus
    output: str | None
    usage: Usage
    error: ErrorDetail | None
    stop_reason: StopReason | None = None


Event = Annotated[
    WorkspaceCreated
    | WorkspaceChanged
    | SandboxStarted
    | SandboxStopped
    | SandboxPaused
    | SandboxResumed
    | SandboxFailure
    | CopyMaterialized
    | CopyLost
    | CopyEvicted
    | SystemDiscarded
    | SnapshotCreated
    | SnapshotDeleted
    | CheckpointFailed
    | VersionAdded
    | ArtifactKept
    | TaskProgress
    | CommandFinished
    | ProcessStarted
    | FileChanged
    | MountAttached
    | MountSynced
    | NetworkConnected
    | NetworkRefused
    | NetworkFailed
    | DesktopStarted
    | DesktopFailed
    | DesktopViewed
    | DesktopControlled
    | ToolStarted
    | ToolFinished
    | HookFinished
    | McpServerReady
    | McpServerFailed
    | ApprovalRequested
    | ApprovalDecided
    | SessionCompacted
    | SessionRewound
    | SessionDeleted
    | RunSteered
    | RunRetrying
    | RunDelegated
    | AgentSwitched
    | TodosChanged
    | RunQueued
    | RunStarted
    | RunWarning
    | MessageDelta
    | MessageCompleted
    | RunFinished,
    Field(discriminator="type"),
]
