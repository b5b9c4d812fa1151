"""`roost serve`."""

import gc
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from roost.cli.background import retire
from roost.config import load_config
from roost.loading import loading

app = Typer()


@app.command()
def serve(
    host: Annotated[str | None, Option(help="The address to listen on. [default: 127.0.0.1]")] = None,
    port: Annotated[int | None, Option(help="0 picks a free one. [default: 8787]")] = None,
    data_dir: Annotated[Path | None, Option(help="Where workspaces and the database are kept.")] = None,
    backend: Annotated[str | None, Option(help="How sandboxes are isolated. [default: bubblewrap]")] = None,
    config: Annotated[Path | None, Option(help="A settings file in place of DATA_DIR/roost.toml.")] = None,
    no_worker: Annotated[
        bool, Option("--no-worker", help="In a cluster: only serve the API, and leave sandboxes to workers.")
    ] = False,
    background: Annotated[bool, Option("--background", hidden=True)] = False,
) -> None:
    """Run the server."""
    settings = load_config(config, host=host, port=port, data_dir=data_dir, backend=backend)

    with loading():
        import roost.server  # slow, so not before the settings are known to be good

        gc.freeze()

    if not background:
        retire(settings.data)
    roost.server.serve(settings, worker=not no_worker, background=background)
