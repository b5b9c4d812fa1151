"""`roost token`."""

import re
from typing import Annotated, cast, get_args

from typer import Argument, BadParameter, Option, Typer

from roost.cli import terminal
from roost.cli.assignments import as_patch, without_nulls
from roost.cli.connect import connect
from roost.cli.options import Json
from roost.schema.access import Permission, Token

app = Typer(name="token", help="Make, list and revoke tokens that are good for some workspaces only.")

_PERMISSIONS = ", ".join(get_args(Permission))
_UNITS_S = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


@app.command()
def create(
    allow: Annotated[list[str], Option(metavar="PERMISSION,...", help=f"Among {_PERMISSIONS}.")],
    name: Annotated[str | None, Argument(metavar="[NAME]", help="What it is for.")] = None,
    workspaces: Annotated[
        list[str] | None, Option("--workspace", "-w", metavar="WS", help="Its scope; may be repeated.")
    ] = None,
    label: Annotated[
        str | None, Option(metavar="KEY=VALUE", help="Or: the workspaces with this label.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="A setting of the workspaces that it creates."),
    ] = None,
    ttl: Annotated[
        str | None, Option(metavar="TIME", help="It expires after this, such as 90m or 30d.")
    ] = None,
    json: Json = False,
) -> None:
    """Make a token and print it. It cannot be shown again."""
    if bool(workspaces) == (label is not None):
        raise BadParameter("give either --workspace or --label")
    fixed = without_nulls(as_patch(assignments or []))
    if fixed.keys() - {"settings"}:
        raise BadParameter("--set takes settings, and no name or labels")
    permissions, ttl_s = _permissions(allow), None if ttl is None else _seconds(ttl)
    with connect() as client:
        issued = client.tokens.create(
            permissions=permissions,
            workspaces=workspaces or None,
            label=label,
            name=name,
            settings=fixed.get("settings"),
            ttl_s=ttl_s,
        )
    if json:
        terminal.print_model(issued)
    else:
        print(issued.token)
        terminal.note(f"this is shown only once; `roost token revoke {issued.id}` ends it")


@app.command("list")
def list_tokens(json: Json = False) -> None:
    """List tokens, without the tokens themselves."""
    with connect() as client:
        tokens = list(client.tokens.list())
    if json:
        terminal.print_models(tokens)
    else:
        terminal.print_table([("ID", "NAME", "PERMISSIONS", "EXPIRES", "SCOPE"), *map(_row, tokens)])


@app.command()
def revoke(token: Annotated[str, Argument(metavar="ID", help="As `roost token list` shows it.")]) -> None:
    """Revoke a token, and cut its open streams, terminals and previews."""
    with connect() as client:
        client.tokens.revoke(token)


def _row(token: Token) -> tuple[str, ...]:
    expires = terminal.local_time(token.expires_at) if token.expires_at else "never"
    scope = token.label or ",".join(token.workspaces or ()) or "-"
    return token.id, token.name or "-", ",".join(token.permissions), expires, scope


def _permissions(given: list[str]) -> list[Permission]:
    words = [word.strip() for each in given for word in each.split(",")]
    if unknown := set(words) - set(get_args(Permission)):
        raise BadParameter(f"{min(unknown)!r} is not among {_PERMISSIONS}")
    return cast(list[Permission], words)


def _seconds(text: str) -> float:
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?)([smhd]?)", text)):
        raise BadParameter(f"{text!r} is not a time such as 90m, 12h or 30d")
    return float(found[1]) * _UNITS_S[found[2]]
