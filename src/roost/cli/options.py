"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

WorkspaceArgument = Annotated[str, Argument(metavar="WS", help="A workspace's name or id.")]
Json = Annotated[bool, Option("--json", help="Print JSON, for programs.")]
Attach = Annotated[
    Path | None, Option(metavar="DIR", help="Work in this folder, in place. Its workspace is made once.")
]
