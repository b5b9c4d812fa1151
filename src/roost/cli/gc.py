"""`roost gc`."""

from typer import Typer

from roost.cli import terminal
from roost.cli.connect import connect
from roost.cli.options import Json
from roost.cli.progress import Waiting

app = Typer()


@app.command()
def gc(json: Json = False) -> None:
    """Give back the space that nothing in the store needs."""
    with connect() as client, Waiting("collecting"):
        collected = client.store.gc()
    if json:
        terminal.print_model(collected)
    else:
        removed = terminal.counted(collected.removed_packs, "pack")
        print(
            f"freed {terminal.size(collected.freed_bytes)}: {removed} removed,"
            f" {collected.rewritten_packs:,} of them rewritten, and {collected.kept_packs:,} kept"
        )
