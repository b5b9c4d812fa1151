"""`roost env`."""

import shlex
from contextlib import closing

from typer import Typer

from roost.cli import terminal
from roost.cli.connect import find_or_start
from roost.cli.options import Json
from roost.client.endpoint import Endpoint
from roost.client.sync.http import Http
from roost.errors import Forbidden, ServerUnreachable
from roost.schema.sandboxes import E2bAccess

app = Typer()


@app.command()
def env(json: Json = False) -> None:
    """Print the variables that lead Roost's and E2B's SDKs to the server.

    Use it as: eval "$(roost env)"
    """
    endpoint = find_or_start()
    variables = {"ROOST_URL": endpoint.url, "ROOST_TOKEN": endpoint.token} | _for_e2b(endpoint)
    if json:
        terminal.print_json(variables)
    else:
        for name, value in variables.items():
            print(f"export {name}={shlex.quote(value)}")


def _for_e2b(endpoint: Endpoint) -> dict[str, str]:
    """The URLs are set even without a key, so that no program goes to E2B's own service unnoticed."""
    urls = dict.fromkeys(("E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL"), endpoint.url)
    try:
        with closing(Http(endpoint)) as http:
            access = http.call(E2bAccess, "GET", "/system/e2b")
    except (Forbidden, ServerUnreachable) as error:
        terminal.note(f"E2B_API_KEY is not set: {error.message}")
        return urls
    return urls | {"E2B_DOMAIN": access.domain, "E2B_API_KEY": access.api_key}
