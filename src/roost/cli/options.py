"""Arguments, and advice, that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

SET_A_MODEL = (
    "set ROOST_MODEL to anthropic:NAME with ANTHROPIC_API_KEY, or to openai:NAME with OPENAI_API_KEY"
)

WorkspaceArgument = Annotated[str, Argument(metavar="WS", help="A workspace's name or id.")]
Json = Annotated[bool, Option("--json", help="Print JSON, for programs.")]
Attach = Annotated[
    Path | None, Option(metavar="DIR", help="Work in this folder, in place. Its workspace is made once.")
]
