"""`roost console`."""

from typer import Typer

from roost.cli.connect import find_or_start
from roost.client.wire import console_link

app = Typer()


@app.command()
def console() -> None:
    """Print a link that signs in to the web console."""
    endpoint = find_or_start()
    print(console_link(endpoint.url, endpoint.token))
