"""`roost connect`."""

import hashlib
import os
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from roost.cli import terminal
from roost.client.endpoint import Endpoint
from roost.errors import InvalidConfig
from roost.loading import loading
from roost.schema.computers import KEY_PREFIX, KEY_VARIABLE

app = Typer()


@app.command()
def connect(
    url: Annotated[str, Argument(metavar="URL", help="The server's.")],
    root: Annotated[Path, Option(metavar="DIR", help="The folder to offer.")],
    read_only: Annotated[bool, Option("--read-only", help="Let nothing in it be changed.")] = False,
    unisolated_commands: Annotated[
        bool,
        Option(
            "--unisolated-commands", help="Where bubblewrap cannot run, run commands with all your rights."
        ),
    ] = False,
    key_file: Annotated[
        Path | None, Option(metavar="FILE", help=f"It holds the key. [default: the variable {KEY_VARIABLE}]")
    ] = None,
    state_dir: Annotated[
        Path | None, Option(metavar="DIR", help="For its own files. [default: in ~/.local/state/roost]")
    ] = None,
) -> None:
    """Offer a folder of this computer to a server, until interrupted."""
    if read_only and unisolated_commands:
        raise BadParameter("commands without isolation could write, so they do not go with --read-only")
    endpoint, root = Endpoint.find(url, _key(key_file)), root.resolve()
    with loading():
        from roost.config import load_config
        from roost.connector.dialling import offer_computer
        from roost.connector.premises import Offer

    config = load_config(data_dir=state_dir or _usual_state(root))
    offer_computer(endpoint, config, Offer(root, read_only, unisolated_commands, key_file), terminal.note)


def _key(file: Path | None) -> str:
    """Never an argument, which `ps` would show. It is also taken from what children would inherit."""
    given = os.environ.pop(KEY_VARIABLE, "")
    try:
        key = (file.read_text("utf-8-sig", errors="replace") if file else given).strip()
    except OSError as error:
        raise InvalidConfig(f"cannot read {file}: {error.strerror}", hint="check --key-file") from error
    if not key.startswith(KEY_PREFIX):
        raise InvalidConfig(
            f"{file or KEY_VARIABLE} holds no computer's key",
            hint="`roost computer add NAME` on the server prints one",
        )
    return key


def _usual_state(root: Path) -> Path:
    states = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    return states / "roost" / hashlib.sha256(bytes(root)).hexdigest()[:16]
