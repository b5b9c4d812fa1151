"""`roost skill`."""

import os
import re
from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from roost.cli import terminal
from roost.cli.connect import connect
from roost.cli.options import Json, Yes
from roost.cli.progress import Waiting
from roost.schema.skills import Skill

app = Typer(name="skill", help="Install skills for workspaces to bind.")

Name = Annotated[str, Argument(metavar="NAME")]
_WIDTH = 80
_URL = re.compile(r"[a-z+]+://|[\w.-]+@[\w.-]+:")


@app.command()
def install(
    source: Annotated[
        str, Argument(metavar="SOURCE", help="A folder, an archive, or a git repository's URL.")
    ],
    ref: Annotated[str | None, Option("--ref", metavar="REF", help="A branch, a tag or a commit.")] = None,
    path: Annotated[str, Option(metavar="FOLDER", help="Take only this folder of the repository.")] = "",
    json: Json = False,
) -> None:
    """Install or upgrade every skill in SOURCE: all of them, or none.

    Bind one with: roost ws set WS extensions.skills=NAME
    """
    is_url = _URL.match(source) and not os.path.exists(source)
    if (ref or path) and not is_url:
        raise BadParameter("--ref and --path go with a git repository's URL")
    with connect() as client, Waiting("installing") as waiting:
        if is_url:
            installed = client.skills.install({"url": source, "ref": ref, "path": path})
        else:
            installed = client.skills.upload(source, progress=waiting.moved)
    if json:
        terminal.print_model(installed)
        return
    rows = [
        (each.name, str(each.version), "installed" if each.name in installed.changed else "unchanged")
        for each in installed.skills
    ]
    terminal.print_table([("NAME", "VERSION", "RESULT"), *rows])
    for problem in installed.problems:
        terminal.note(f"{problem.level}: {problem}")


@app.command("list")
def list_skills(json: Json = False) -> None:
    """List the installed skills."""
    with connect() as client:
        skills = list(client.skills.list())
    if json:
        terminal.print_models(skills)
    else:
        rows = [(each.name, str(each.version), terminal.clipped(each.description, _WIDTH)) for each in skills]
        terminal.print_table([("NAME", "VERSION", "DESCRIPTION"), *rows])


@app.command()
def show(name: Name, json: Json = False) -> None:
    """Show a skill and its versions."""
    with connect() as client:
        _show(client.skills.get(name), json)


@app.command()
def use(name: Name, version: Annotated[int, Argument(metavar="VERSION")], json: Json = False) -> None:
    """Give workspaces another of a skill's versions."""
    with connect() as client:
        _show(client.skills.use(name, version), json)


@app.command()
def delete(name: Name, yes: Yes = False) -> None:
    """Remove a skill with all its versions."""
    with connect() as client:
        terminal.confirm(f"Remove {client.skills.get(name).name} for good?", yes=yes)
        client.skills.delete(name)


def _show(skill: Skill, json: bool) -> None:
    if json:
        terminal.print_model(skill)
        return
    terminal.print_table([("name", skill.name), ("description", skill.description)])
    print()
    rows = [
        (
            f"{each.number}{' (in use)' * (each.number == skill.version)}",
            f"{each.created_at.astimezone():%Y-%m-%d %H:%M}",
            terminal.size(each.size),
            f"{each.url} at {each.commit[:12]}" if each.commit else "an upload",
        )
        for each in skill.versions
    ]
    terminal.print_table([("VERSION", "INSTALLED", "SIZE", "FROM"), *rows])
