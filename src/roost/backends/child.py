"""A guest that is, or is started by, a child of this process."""

import os
import socket
import subprocess
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import anyio
from anyio.abc import ByteStream, SocketStream

from roost.errors import SandboxFailed
from roost.guest import wire

_EXIT_S = 25


@dataclass(frozen=True)
class Child:
    stream: ByteStream
    process: subprocess.Popen[bytes]

    def last_words(self) -> str:
        assert self.process.stderr
        return (self.process.stderr.read() or b"")[-2000:].decode(errors="replace").strip()


def guest_command(python: str, toolkit: str) -> list[str]:
    start = "import sys; sys.path.append(sys.argv[1]); from roost_guest.main import main; main()"
    return [python, "-I", "-S", "-X", "utf8", "-c", start, f"{toolkit}/guest"]


@asynccontextmanager
async def spawn(command: Sequence[str], pass_fds: Sequence[int] = ()) -> AsyncIterator[Child]:
    """Run `command` with a socket as its stdin and stdout. Closing that is how a guest is told to go."""
    ours, theirs = socket.socketpair()
    for end in (ours, theirs):  # or a transfer would wake both sides several times for each frame
        with suppress(OSError):
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, wire.WINDOW)
    try:
        # Not in a thread: a child that is to die with its parent dies when the thread that started it ends.
        # And not through the event loop, which would fork this whole process where Popen uses vfork.
        process = subprocess.Popen(  # noqa: ASYNC220
            command,
            stdin=theirs.fileno(),
            stdout=theirs.fileno(),
            stderr=subprocess.PIPE,
            bufsize=0,
            pass_fds=pass_fds,
            env={},
            cwd="/",
            start_new_session=True,
            umask=0o022,  # for the folders that it makes as mount points
        )
    except OSError as error:
        ours.close()
        raise SandboxFailed(
            f"cannot run {command[0]}: {error.strerror}", hint="run `roost doctor`"
        ) from error
    finally:
        theirs.close()
    assert process.stderr
    os.set_blocking(process.stderr.fileno(), False)
    stream: ByteStream | None = None
    try:
        stream = await SocketStream.from_socket(ours)
        yield Child(stream, process)
    finally:
        with anyio.CancelScope(shield=True):
            if stream:
                await stream.aclose()
            ours.close()
            await anyio.to_thread.run_sync(_see_out, process)
            process.stderr.close()


def _see_out(process: subprocess.Popen[bytes]) -> None:
    try:
        process.wait(_EXIT_S)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
