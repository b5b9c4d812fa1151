"""Everything that can go wrong, as one family with stable codes.

The server turns these into HTTP errors and the client turns those back, so a caller catches the same
class on either side. A message says what happened and to what; the hint says what to do.
"""

from typing import ClassVar

_BY_CODE: dict[str, type["RoostError"]] = {}


class RoostError(Exception):
    code: ClassVar[str] = "internal"
    status: ClassVar[int] = 500

    def __init__(self, message: str, *, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    def __init_subclass__(cls) -> None:
        _BY_CODE[cls.code] = cls

    def __str__(self) -> str:
        return f"{self.message} ({self.hint})" if self.hint else self.message


def from_code(code: str, message: str, hint: str | None = None) -> RoostError:
    """The error that `code` stands for; a code from a newer release gives the base class."""
    return _BY_CODE.get(code, RoostError)(message, hint=hint)


class InvalidRequest(RoostError):
    code, status = "invalid_request", 400


class InvalidPath(InvalidRequest):
    """The path climbs out of the workspace, or names the wrong kind of thing."""

    code = "invalid_path"


class Unsupported(InvalidRequest):
    """The backend, or this host, cannot honour a setting."""

    code = "unsupported"


class SetupFailed(InvalidRequest):
    """A setup command failed, or a new plugin did not start. The message has the end of its output."""

    code = "setup_failed"


class Unauthorized(RoostError):
    code, status = "unauthorized", 401


class Forbidden(RoostError):
    """The operator's rules do not allow it."""

    code, status = "forbidden", 403


class PermissionDenied(Forbidden):
    """The sandbox's user may not do it."""

    code = "permission_denied"


class ReadOnly(Forbidden):
    code = "read_only"


class Denied(Forbidden):
    """A tool call that the approval rules, or a person, did not let through."""

    code = "denied"


class Blocked(Forbidden):
    """A hook objected, or one that guards could not be asked."""

    code = "blocked"


class NotFound(RoostError):
    code, status = "not_found", 404


class PathNotFound(NotFound):
    code = "path_not_found"


class Conflict(RoostError):
    code, status = "conflict", 409


class AlreadyExists(Conflict):
    code = "already_exists"


class Busy(Conflict):
    code = "busy"


class SandboxAsleep(Conflict):
    """The request was not to start it."""

    code = "sandbox_asleep"


class PreconditionFailed(RoostError):
    """The file is no longer the version that the caller saw."""

    code, status = "precondition_failed", 412


class TooLarge(RoostError):
    code, status = "too_large", 413


class RangeNotSatisfiable(RoostError):
    code, status = "range_not_satisfiable", 416


class TooManySandboxes(RoostError):
    """The worker has as many as it may have, and none became idle in time."""

    code, status = "too_many_sandboxes", 429


class Corrupt(RoostError):
    """Stored data is damaged or missing. It is never passed on."""

    code, status = "corrupt", 500

    def __init__(self, message: str, *, hint: str | None = None) -> None:
        super().__init__(message, hint=hint or "`roost check` tells what is affected")


class NoSpace(RoostError):
    code, status = "no_space", 507


class Unavailable(RoostError):
    code, status = "unavailable", 503


class SandboxFailed(Unavailable):
    """The sandbox could not start."""

    code = "sandbox_failed"


class SandboxLost(Unavailable):
    """The sandbox ended, or stopped answering, during the call."""

    code = "sandbox_lost"


class StoreUnavailable(Unavailable):
    """The store's folder or bucket cannot be reached."""

    code = "store_unavailable"


class DatabaseUnavailable(Unavailable):
    """A cluster's database did not answer in time."""

    code = "database_unavailable"


class WorkerLost(Unavailable):
    """No worker could serve the workspace, or its worker ended during the request."""

    code = "worker_lost"


class Misplaced(Unavailable):
    """The workspace is another worker's, or on its way to one. Servers follow it without being asked."""

    code = "misplaced"


class ComputerOffline(Unavailable):
    """The computer is not connected. Nothing is done elsewhere in its place."""

    code = "computer_offline"


class ServerUnreachable(Unavailable):
    """Raised by the client alone: no answer came."""

    code = "server_unreachable"


class InvalidConfig(RoostError):
    """The server's own settings are wrong or incomplete."""

    code, status = "invalid_config", 500


class NoModel(InvalidConfig):
    code = "no_model"


class ModelUnavailable(Unavailable):
    """The model gave no whole reply this time. Asking again may succeed."""

    code = "model_unavailable"
    retry_after_s: float | None = None


class ModelRefused(RoostError):
    """The model's provider refused the request, and would refuse it again."""

    code, status = "model_refused", 502


class ContextExceeded(ModelRefused):
    """The session is too long for the model, and compaction did not help."""

    code = "context_exceeded"


class ActionFailed(RoostError):
    """An action that was run directly did not exit with 0."""

    code, status = "action_failed", 422


class LimitReached(RoostError):
    """A run was stopped at a limit on steps, time or tokens. Another message takes it further."""

    code, status = "limit_reached", 409


class McpServerError(RoostError):
    """An MCP server is not running, gave no answer, or refused the request."""

    code, status = "mcp_server_error", 502
