"""`roost profile`."""

from contextlib import suppress
from typing import Annotated

from typer import Argument, Option, Typer

from roost.cli import terminal
from roost.cli.assignments import as_assignments, as_settings
from roost.cli.connect import connect
from roost.cli.options import Json, Yes
from roost.cli.progress import Waiting
from roost.errors import NotFound
from roost.schema.profiles import Profile

app = Typer(name="profile", help="Manage the named settings that workspaces inherit.")

NameArgument = Annotated[str, Argument(metavar="NAME")]


@app.command("set")
def change(
    name: NameArgument,
    assignments: Annotated[
        list[str] | None, Argument(metavar="[KEY=VALUE...]", help="Settings, as for `roost ws set`.")
    ] = None,
    replace: Annotated[bool, Option("--replace", help="Drop the settings that are not given here.")] = False,
    json: Json = False,
) -> None:
    """Make or change a profile. The change reaches all its workspaces at once."""
    settings = as_settings(assignments or [])
    with connect() as client, Waiting("applying"):
        if not replace:
            with suppress(NotFound):
                settings = as_settings(assignments or [], over=client.profiles.get(name).settings)
        profile = client.profiles.set(name, settings)
    _show(profile, json)


@app.command("list")
def list_profiles(json: Json = False) -> None:
    """List profiles, and how many workspaces have each."""
    with connect() as client:
        profiles = list(client.profiles.list())
    if json:
        terminal.print_models(profiles)
    else:
        rows = [(each.name, str(each.workspaces), ",".join(each.settings) or "-") for each in profiles]
        terminal.print_table([("NAME", "WORKSPACES", "SETTINGS"), *rows])


@app.command()
def show(name: NameArgument, json: Json = False) -> None:
    """Show a profile's settings."""
    with connect() as client:
        _show(client.profiles.get(name), json)


@app.command()
def delete(name: NameArgument, yes: Yes = False) -> None:
    """Delete a profile. Refused while a workspace, a runtime or a token has it."""
    with connect() as client:
        terminal.confirm(f"Delete {client.profiles.get(name).name} for good?", yes=yes)
        client.profiles.delete(name)


def _show(profile: Profile, json: bool) -> None:
    if json:
        terminal.print_model(profile)
    else:
        terminal.print_table(as_assignments(profile.model_dump(include={"name", "workspaces", "settings"})))
