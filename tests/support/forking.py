"""A program of its own: `forking.py KIND LISTENER` is a nursery, until its stdin closes."""

import gc
import importlib
import marshal
import os
import runpy
import select
import signal
import socket
import sys
import threading
from contextlib import suppress

from roost.loading import loading
from roost.schema.base import Model

PRELOADED = {
    # Not a command's own module: that each can be imported without the others is worth seeing.
    "command": ("roost.cli.main", "roost.cli.connect", "httpx2", "httpcore2", "rich.progress"),
    "server": (
        "roost.cli.main",
        "roost.cli.serve",
        "roost.cli.worker",
        "roost.server",
        "roost.server.membership",
        "roost.api.routing.rules",
        "roost.api.mcp",
        "roost.engine.workflows",
        "roost.engine.models.declared",
        "roost.engine.models.providers",
        "roost.extensions.mcp.pool",
        "roost.tools.shell",
        "anyio._backends._asyncio",
        "genai_prices.data",
        "openai.resources.chat",
        "openai.resources.responses",
        "uvicorn.protocols.http.httptools_impl",
        "uvicorn.protocols.websockets.websockets_sansio_impl",
        "uvloop",
        "pydantic_ai.models.anthropic",
        "pydantic_ai.models.openai",
        "pydantic_ai.providers.anthropic",
        "pydantic_ai.providers.openai",
    ),
}


def build_schemas(kind):
    """Those that pydantic would build at their first use, in each process anew."""
    waiting = [Model]
    for model in waiting:
        waiting += model.__subclasses__()
        model.model_rebuild(raise_errors=False)
    if kind == "server":
        from anthropic._models import construct_type
        from anthropic.types.beta import BetaRawMessageStreamEvent
        from pydantic_ai.messages import ModelMessagesTypeAdapter

        ModelMessagesTypeAdapter.rebuild()
        construct_type(value={"type": "message_stop"}, type_=BetaRawMessageStreamEvent)


def next_order(listener):
    """Returns only in a new process, which has the order's stdin, stdout and stderr."""
    signal.signal(signal.SIGCHLD, reap)  # were they ignored, `time` would not count their work
    while listener in select.select([sys.stdin, listener], [], [])[0]:
        with listener.accept()[0] as line:
            if not os.fork():
                listener.close()
                return take_order(line)
    os._exit(0)


def reap(*_):
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def take_order(line):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    size, fds, *_ = socket.recv_fds(line, 4, 3)
    order = marshal.loads(line.recv(int.from_bytes(size), socket.MSG_WAITALL))
    child = os.fork()
    for place, fd in enumerate(fds):
        if not child:
            os.dup2(fd, place)
        os.close(fd)
    if child:
        look_after(child, line)
    return order


def look_after(child, line):
    def kill_when_abandoned():
        with suppress(OSError):
            line.recv(1)
        with suppress(ProcessLookupError):
            os.kill(child, signal.SIGKILL)

    threading.Thread(target=kill_when_abandoned, daemon=True).start()
    with suppress(OSError):
        line.sendall(child.to_bytes(4))
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    with suppress(OSError):
        line.sendall(code.to_bytes(4, signed=True))
    os._exit(0)


def reopen_streams():
    """The old objects remember what kind of file they had."""
    for fd, name in enumerate(("stdin", "stdout", "stderr")):
        old = getattr(sys, name)
        options = {"encoding": old.encoding, "errors": old.errors, "newline": "\n", "closefd": False}
        new = open(fd, old.mode, 1 if name == "stderr" else -1, **options)  # noqa: SIM115
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)


if __name__ == "__main__":
    with loading():
        for module in PRELOADED[sys.argv[1]]:
            importlib.import_module(module)
        build_schemas(sys.argv[1])
        gc.freeze()
    arguments, env, cwd = next_order(socket.socket(fileno=int(sys.argv[2])))
    reopen_streams()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    option, program, *sys.argv[1:] = arguments
    {"-m": runpy.run_module, "-P": runpy.run_path}[option](program, run_name="__main__")
