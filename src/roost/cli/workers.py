"""`roost workers`."""

from typing import Annotated

from typer import Argument, Option, Typer

from roost.cli import terminal
from roost.cli.connect import connect
from roost.cli.options import Json
from roost.cli.progress import Waiting
from roost.schema.workers import WorkerStatus

app = Typer(name="workers", help="List and drain a cluster's workers.")

Id = Annotated[str, Argument(metavar="ID")]


@app.command("list")
def list_workers(json: Json = False) -> None:
    """List the workers, with those that have gone in the last week."""
    with connect() as client:
        workers = list(client.workers.list())
    if json:
        terminal.print_models(workers)
    else:
        terminal.print_table(
            [("ID", "STATE", "SANDBOXES", "WORKSPACES", "VERSION", "URL"), *map(_row, workers)]
        )


@app.command()
def show(worker: Id, json: Json = False) -> None:
    """Show a worker's state and load, and what it offers."""
    with connect() as client:
        status = client.workers.get(worker)
    if json:
        terminal.print_model(status)
        return
    facts = {
        "id": status.id,
        "state": status.state,
        "url": status.url,
        "version": status.version,
        "started": terminal.local_time(status.started_at),
        "sandboxes": _load(status),
        "workspaces": f"{status.workspaces:,}",
        "steward": "yes" if status.steward else "no",
        "backends": f"{', '.join(status.backends)} (by default {status.default_backend})",
        "devices": ", ".join(status.devices) or "-",
    }
    terminal.print_table(facts.items())


@app.command()
def drain(
    worker: Id,
    wait: Annotated[bool, Option("--wait", help="Until it has handed everything over.")] = False,
    json: Json = False,
) -> None:
    """Have a worker take no new work, and hand its workspaces over. A restart makes it ready again."""
    with connect() as client, Waiting("draining"):
        status = client.workers.drain(worker, wait=wait)
    if json:
        terminal.print_model(status)
    else:
        print(status.state)


def _row(worker: WorkerStatus) -> tuple[str, ...]:
    return worker.id, worker.state, _load(worker), f"{worker.workspaces:,}", worker.version, worker.url


def _load(worker: WorkerStatus) -> str:
    return f"{worker.sandboxes:,}/{worker.max_active:,}"
