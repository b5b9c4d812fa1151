"""A guest that is, or is started by, a child of this process."""

import os
import socket
import subprocess
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import anyio
from anyio.abc import ByteStream
from anyio.streams.stapled import StapledByteStream

from roost.backends.sockets import SocketStream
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
async def spawn(
    command: Sequence[str],
    pass_fds: Sequence[int] = (),
    *,
    env: Mapping[str, str] | None = None,
    apart: bool = False,
) -> AsyncIterator[Child]:
    """Run `command` with a socket as its stdin and stdout. Closing that is how a guest is told to go.

    With `apart` each has its own. A shared one is reset, and does not end, if we die with output unread.
    """
    ours, theirs = zip(*(socket.socketpair() for _ in range(1 + apart)), strict=True)
    for end in (*ours, *theirs):  # or a transfer would wake both sides several times for each frame
        with suppress(OSError):
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, wire.WINDOW)
    try:
        # Not in a thread: a child that is to die with its parent dies when the thread that started it ends.
        # And not through the event loop, which would fork this whole process where Popen uses vfork.
        process = subprocess.Popen(  # noqa: ASYNC220
            command,
            stdin=theirs[0].fileno(),
            stdout=theirs[-1].fileno(),
            stderr=subprocess.PIPE,
            bufsize=0,
            pass_fds=pass_fds,
            env=env or {},
            cwd="/",
            start_new_session=True,
            umask=0o022,  # for the folders that it makes as mount points
        )
    except OSError as error:
        _close(ours)
        raise SandboxFailed(
            f"cannot run {command[0]}: {error.strerror}", hint="run `roost doctor`"
        ) from error
    finally:
        _close(theirs)
    assert process.stderr
    os.set_blocking(process.stderr.fileno(), False)
    stream: ByteStream | None = None
    try:
        stream = await SocketStream.of(ours[0])
        if apart:
            stream = StapledByteStream(stream, await SocketStream.of(ours[1]))
        yield Child(stream, process)
    finally:
        with anyio.CancelScope(shield=True):
            if stream:
                await stream.aclose()
            _close(ours)
            await anyio.to_thread.run_sync(_see_out, process)
            process.stderr.close()


def _close(ends: Sequence[socket.socket]) -> None:
    for end in ends:
        end.close()


def _see_out(process: subprocess.Popen[bytes]) -> None:
    try:
        process.wait(_EXIT_S)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
