"""`roost migrate`."""

import logging
import shlex
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from roost.cli import terminal
from roost.cli.background import retire
from roost.config import load_config
from roost.loading import loading

app = Typer()


@app.command()
def migrate(
    database_url: Annotated[str, Option(metavar="URL", help="An empty PostgreSQL database.")],
    store_url: Annotated[str, Option(metavar="URL", help="An empty prefix: s3://BUCKET/PREFIX.")],
    data_dir: Annotated[Path | None, Option(metavar="DIR", help="As for `roost serve`.")] = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="As for `roost serve`.")] = None,
) -> None:
    """Copy an embedded installation to a cluster's database and store. Stop its server first."""
    settings = load_config(config, data_dir=data_dir)
    target = load_config(config, data_dir=data_dir, store_url=store_url)
    with loading():
        from roost.server import moving  # slow, and `roost --help` imports this module

    logging.basicConfig(format="roost: %(message)s")
    logging.getLogger("roost").setLevel(logging.INFO)
    retire(settings.data)
    moved = moving.migrate(settings, database_url, target)

    def kept_in(name: str) -> str:
        return f"what is in {shlex.quote(str(settings.data_dir / name))}"

    workspaces, packs = terminal.counted(moved.workspaces, "workspace"), terminal.counted(moved.packs, "pack")
    print(f"Copied and verified {workspaces}, and {terminal.size(moved.bytes)} in {packs}.")
    print("Give every process of the cluster these settings:")
    terminal.print_table(
        [
            ("  database_url", "the one that you gave"),
            ("  store_url", store_url),
            ("  token", "the one that is set now" if settings.token else kept_in("token")),
            ("  secret_key", "the one that is set now" if settings.secret_key else kept_in("secret-key")),
        ]
    )
    print(
        f"To keep what no snapshot holds, start the first worker on this data folder, as {moved.worker_id}."
    )
    for name in moved.unsaved:
        terminal.note(
            f"the latest changes in {name} are only on its computer; they are saved once it connects"
        )
