"""`roost env`."""

import shlex

from typer import Typer

from roost.cli import terminal
from roost.cli.connect import find_or_start
from roost.cli.options import Json

app = Typer()


@app.command()
def env(json: Json = False) -> None:
    """Print the variables that lead other programs to the server.

    Use it as: eval "$(roost env)"
    """
    endpoint = find_or_start()
    variables = {"ROOST_URL": endpoint.url, "ROOST_TOKEN": endpoint.token}
    if json:
        terminal.print_json(variables)
    else:
        for name, value in variables.items():
            print(f"export {name}={shlex.quote(value)}")
