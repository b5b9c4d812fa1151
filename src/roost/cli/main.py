"""The entry point: finds the command, and turns any failure into one line."""

import gc
import sys
from importlib import import_module
from typing import Annotated

from typer import Abort, Exit, Option, Typer, TyperException

from roost.cli import terminal
from roost.errors import RoostError
from roost.loading import loading, only_as_a_client

COMMANDS = (
    *("serve", "run", "chat", "exec", "shell", "cp", "ports", "mcp", "events", "env", "console", "doctor"),
    *("diff", "undo", "usage", "check", "gc"),
    *("ws", "snapshot", "artifact", "files", "process", "volume", "token", "secret"),
    *("runtime", "profile", "approval", "skill", "desktop"),
    *("mcp-server", "plugin", "knowledge"),
    *("computer", "connect", "worker", "workers", "migrate"),
)
"""Each is a module of this package, with an `app`."""
_MODULES = {"mcp-server": "mcp_server", "connect": "offer"}
_SERVING = ("serve", "worker")


def main() -> None:
    terminal.prepare()
    arguments = sys.argv[1:] or ["--help"]
    if not set(_SERVING) & set(arguments[:2]):  # the first may be `--`
        only_as_a_client()
    try:
        with loading():
            app = _app(arguments[0])
            gc.freeze()  # what has been imported is here to stay
        status = app(arguments, prog_name="roost", standalone_mode=False)
    except RoostError as error:
        terminal.note(str(error))
        status = 1
    except OSError as error:  # such as a full disk behind stdout
        terminal.note(str(error))
        status = 1
    except TyperException as error:
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "roost"
        hint = f"see `{command} --help`"
        if command == "roost exec" and hasattr(error, "option_name") and "--" not in arguments:
            hint = "if it is the command's own, put `--` before the command"
        terminal.note(f"{error.format_message().rstrip('.')} ({hint})")
        status = error.exit_code
    except (KeyboardInterrupt, Abort):
        status = terminal.INTERRUPTED
    gc.freeze()  # or the interpreter would search all of it for garbage, several times, on its way out
    sys.exit(status)


def _app(first_argument: str) -> Typer:
    app = Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    # After a command's name `--help` is that command's, and Typer would import pydantic to find ours unset.
    app.callback(add_help_option=first_argument not in COMMANDS)(_roost)
    # Imports are most of a short command's time, so only its own module is loaded.
    if first_argument != "--version":
        for name in [first_argument] if first_argument in COMMANDS else COMMANDS:
            app.add_typer(import_module(f"roost.cli.{_MODULES.get(name, name)}").app)
    return app


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"roost {version('roost')}")
        raise Exit


def _roost(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Isolated, persistent workspaces for AI agents."""
