"""The entry point."""

import sys

from typer import Typer

from roost.cli.serve import serve
from roost.errors import RoostError

app = Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
app.command()(serve)


@app.callback()
def roost() -> None:
    """Isolated, persistent workspaces for AI agents."""


def main() -> None:
    try:
        app(prog_name="roost")
    except RoostError as error:
        sys.exit(f"roost: {error}")
