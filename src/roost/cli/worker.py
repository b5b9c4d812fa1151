"""`roost worker`."""

import gc
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from roost.config import load_config
from roost.loading import loading

app = Typer()


@app.command()
def worker(
    host: Annotated[str | None, Option(help="The address that servers reach. [default: 127.0.0.1]")] = None,
    port: Annotated[int | None, Option(help="[default: a free one]")] = None,
    data_dir: Annotated[Path | None, Option(help="Where its copies of workspaces are kept.")] = None,
    backend: Annotated[str | None, Option(help="How sandboxes are isolated. [default: bubblewrap]")] = None,
    config: Annotated[Path | None, Option(help="A settings file in place of DATA_DIR/roost.toml.")] = None,
) -> None:
    """Run a worker of a cluster. SIGTERM drains it."""
    settings = load_config(config, worker_host=host, worker_port=port, data_dir=data_dir, backend=backend)

    with loading():
        import roost.server  # slow, so not before the settings are known to be good

        gc.freeze()

    roost.server.serve(settings, server=False)
