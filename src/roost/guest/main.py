"""Start, serve until the stream ends, and leave no process behind."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import sys

from . import crew, kernel, lineage
from .channels import Closed, Link
from .faults import Fault
from .state import Guest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .channels import Channel
    from .lean import Json


def main() -> None:
    """Speak on stdin and stdout. The first request says who to be and where things are."""
    if os.getpid() == 1:  # Linux shields it from signals, but gVisor may not. Threads inherit the mask.
        _signal.pthread_sigmask(_signal.SIG_BLOCK, _signal.valid_signals())
    link = Link(os.dup(0), os.dup(1))
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, 0)
    os.dup2(null, 1)
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)  # in place of Python's handler
    sys.setswitchinterval(0.001)

    requests = link.requests()
    channel, hello = next(requests)
    guest = _boot(hello["args"])
    channel.finish(None)
    try:
        for channel, request in requests:
            try:
                crew.in_thread(_serve, guest, channel, request["op"], request["args"])
            except RuntimeError:
                channel.fail(Fault("busy", "the sandbox cannot start another thread", "end some processes"))
    except ConnectionError:
        pass
    finally:
        if os.getpid() != 1:  # the kernel does this for a PID namespace
            lineage.kill(lambda: lineage.descendants(os.getpid()))
    os._exit(0)


def limber_up(guest: Guest, channel: Channel) -> None:
    """A spare has time to import what the first calls will need."""
    from . import commands, ports  # noqa: F401


def _boot(boot: Json) -> Guest:
    kernel.be_dispensable()
    if "accounts" in (boot["root"] or ()):
        from . import superuser

        superuser.move_in(boot)
    elif boot["identity"]:
        kernel.become(*boot["identity"], override_modes=boot["override_modes"])
    if boot["seccomp"]:
        kernel.add_filter(bytes.fromhex(boot["seccomp"]))
    kernel.rename(b"roost-guest")
    kernel.forbid_tracing()
    kernel.adopt_orphans()
    os.umask(0o022)
    guest = Guest(boot)
    crew.enlist(boot["reserve_threads"])
    return guest


def _serve(guest: Guest, channel: Channel, op: str, args: Json) -> None:
    """Run `module.function(guest, channel, **args)`, and answer with what it returns."""
    try:
        guest.admit(op)
        module, function = op.split(".")
        operation = getattr(__import__(module, globals(), fromlist=[function], level=1), function)
        channel.finish(operation(guest, channel, **args))
    except Closed:
        pass
    except Fault as fault:
        channel.fail(fault)
    except OSError as error:
        from .diagnosis import explain

        path = guest.tree.locate(args["path"]) if "path" in args else error.filename
        channel.fail(explain(guest.tree, error, path))
    except Exception as error:
        channel.fail(Fault("internal", f"{op} failed in the guest: {error!r}", "this is a bug in Roost"))
        raise
