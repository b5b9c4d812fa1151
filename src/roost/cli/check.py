"""`roost check`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option, Typer

from roost.cli import terminal
from roost.cli.connect import local_data
from roost.cli.options import Json
from roost.cli.progress import Waiting
from roost.client.sync.client import Client
from roost.config import load_config
from roost.loading import loading
from roost.schema.store import Checked

app = Typer()

_REBUILD = "run this again with --rebuild-index, which also saves anew what the copies on disk still have"
_GIVE_UP = (
    "what is named has lost data: bring the store's packs back from a backup and rebuild again,"
    " or restore a sound snapshot and delete the damaged ones"
)


@app.command()
def check(
    data_dir: Annotated[Path | None, Option(metavar="DIR", help="As for `roost serve`.")] = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="As for `roost serve`.")] = None,
    rebuild_index: Annotated[
        bool, Option("--rebuild-index", help="Make the index anew, and mend what can be mended.")
    ] = False,
    json: Json = False,
) -> None:
    """Read and verify the whole store. It needs no server, and starts none."""
    with Waiting("checking"):
        checked = _check(data_dir, config, rebuild_index)
    if json:
        terminal.print_model(checked)
    else:
        _show(checked)
    if not checked.ok:
        terminal.note(f"the store is damaged ({_GIVE_UP if rebuild_index else _REBUILD})")
        raise Exit(1)


def _check(data_dir: Path | None, config: Path | None, rebuild: bool) -> Checked:
    if data_dir or config or local_data():
        settings = load_config(config, data_dir=data_dir)
        if (running := settings.data.running_server()) is None:
            with loading():
                import roost.server  # slow, and `roost --help` imports this module

            return roost.server.check(settings, rebuild=rebuild)
        client = Client(running.url, running.token)
    else:
        client = Client()
    with client:
        return client.store.check(rebuild_index=rebuild)


def _show(checked: Checked) -> None:
    for word, findings in (("repaired", checked.repairs), ("problem", checked.problems)):
        for finding in findings:
            print(f"{word}: {terminal.one_line(finding)}")
    read = f"{terminal.size(checked.bytes)} in {terminal.counted(checked.packs, 'pack')}"
    print(f"read {read}" + (", and found no problem" if checked.ok else ""))
