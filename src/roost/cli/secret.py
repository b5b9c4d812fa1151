"""`roost secret`."""

import sys
from typing import Annotated

from typer import Argument, BadParameter, Typer, prompt

from roost.cli import terminal
from roost.cli.connect import connect
from roost.cli.options import Json, Yes

app = Typer(name="secret", help="Keep values that workspaces get as variables, and nobody reads back.")

Name = Annotated[str, Argument(metavar="NAME")]


@app.command("set")
def set_secret(name: Name) -> None:
    """Make a secret or replace its value, which is read from stdin or asked for.

    Give it to a workspace with: roost ws set WS env.VARIABLE.secret=NAME
    """
    value = read_secret(name)
    with connect() as client:
        client.secrets.set(name, value)


@app.command("list")
def list_secrets(json: Json = False) -> None:
    """List the secrets' names."""
    with connect() as client:
        secrets = list(client.secrets.list())
    if json:
        terminal.print_models(secrets)
    else:
        rows = [(each.name, terminal.local_time(each.updated_at)) for each in secrets]
        terminal.print_table([("NAME", "UPDATED"), *rows])


@app.command()
def delete(name: Name, yes: Yes = False) -> None:
    """Delete a secret. Refused while any settings name it."""
    with connect() as client:
        terminal.confirm(f"Delete {name} for good?", yes=yes)
        client.secrets.delete(name)


def read_secret(name: str) -> str:
    """Never an argument, which `ps` and the shell's history would show."""
    if sys.stdin is None:
        raise BadParameter("the value is read from stdin, which is closed")
    if sys.stdin.isatty():
        return str(prompt(f"Value of {terminal.one_line(name)}", hide_input=True, err=True))
    try:
        text = sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadParameter("a secret is UTF-8 text; encode other data, as with base64") from None
    # A file of several lines, such as a key, may need its last newline.
    line = text.removesuffix("\n").removesuffix("\r")
    return text if "\n" in line else line
