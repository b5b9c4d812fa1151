"""`roost usage`."""

from typer import Typer

from roost.cli import terminal
from roost.cli.connect import connect
from roost.cli.options import Json

app = Typer()


@app.command()
def usage(json: Json = False) -> None:
    """Show where the store is, and how much it holds."""
    with connect() as client:
        used = client.store.usage()
    if json:
        terminal.print_model(used)
        return
    facts = {
        "store": f"{used.url} (format {used.format})",
        "size": f"{terminal.size(used.bytes)} in {terminal.counted(used.packs, 'pack')}",
        "snapshots": f"{used.snapshots:,}",
        "checkpoints": f"{used.checkpoints:,}",
        "artifacts": f"{used.artifacts:,}",
        "copies on disk": f"{used.copies:,}",
        "free disk": terminal.size(used.free_bytes),
    }
    terminal.print_table(facts.items())
