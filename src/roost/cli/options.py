"""Arguments, and advice, that several commands share."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

SET_A_MODEL = (
    "set ROOST_MODEL to anthropic:NAME with ANTHROPIC_API_KEY, or to openai:NAME with OPENAI_API_KEY"
)

WorkspaceArgument = Annotated[str, Argument(metavar="WS", help="A workspace's name or id.")]
Json = Annotated[bool, Option("--json", help="Print JSON, for programs.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask, even on a terminal.")]
MayDelete = Annotated[bool, Option("--yes", "-y", help="In an attached folder, delete without asking.")]
DryRun = Annotated[bool, Option("--dry-run", help="Only say what would change.")]
FromSnapshot = Annotated[str, Option("--snapshot", metavar="SNAPSHOT", help="The files as of this snapshot.")]
Cwd = Annotated[str | None, Option(metavar="DIR", help="Where it starts. [default: /workspace]")]
Attach = Annotated[
    Path | None, Option(metavar="DIR", help="Work in this folder, in place. Its workspace is made once.")
]
WorkIn = Annotated[
    str | None, Option("--workspace", "-w", metavar="WS", help="Where it works. [default: a new one]")
]
Agent = Annotated[str | None, Option(metavar="NAME", help="One that the workspace declares.")]
Model = Annotated[str | None, Option(metavar="NAME", help="One that it declares, or PROVIDER:NAME.")]
SessionScope = Annotated[
    Literal["shared", "session", "run"],
    Option(help="The workspace's files, a private fork of them, or a new fork for each run."),
]
NoSystem = Annotated[bool, Option("--no-system", help="Only the files, though the snapshot has a system.")]


def command_line(words: list[str]) -> str:
    """One word is a line for bash. Several are a program and its exact arguments."""
    return words[0] if len(words) == 1 else shlex.join(words)
