"""Putting the host's errors into words."""

import errno

from roost.errors import NoSpace, RoostError, SandboxFailed


def unprepared(error: OSError) -> RoostError:
    what = f"the sandbox could not start: {error.strerror}" + (
        f" ({error.filename})" if error.filename else ""
    )
    if error.errno == errno.ENOSPC:
        return NoSpace(what, hint="free some space under the server's data folder")
    return SandboxFailed(what, hint="check the folders that it mounts, and run `roost doctor`")
