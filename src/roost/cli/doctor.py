"""`roost doctor`."""

import sys
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from typer import Exit, Option, Typer

from roost.cli import terminal
from roost.cli.connect import connect, local_data
from roost.cli.options import SET_A_MODEL, Json
from roost.config import Config, load_config
from roost.schema.sandboxes import Check, System

app = Typer()

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


@app.command()
def doctor(
    data_dir: Annotated[Path | None, Option(help="As for `roost serve`.")] = None,
    backend: Annotated[str | None, Option(help="As for `roost serve`.")] = None,
    config: Annotated[Path | None, Option(help="As for `roost serve`.")] = None,
    json: Json = False,
) -> None:
    """Say whether sandboxes can run here, and how to mend what cannot.

    It needs no server. With ROOST_URL set and no option, it reports on that server instead.
    """
    if data_dir or backend or config or local_data():
        settings = load_config(config, data_dir=data_dir, backend=backend)
        system = _examine(settings)
        running = settings.data.running_server()
        place = {"data folder": str(settings.data_dir), "server": running.url if running else "not running"}
    else:
        with connect() as client:
            system, place = client.system(), {"server": client.url}

    if json:
        terminal.print_json(system.model_dump(mode="json"))
    else:
        _show(system, place)
    if not any(report.usable for report in system.backends if report.name == system.default_backend):
        raise Exit(1)


def _examine(config: Config) -> System:
    from roost.server import examine  # slow, and `roost --help` imports this module

    return System(
        version=version("roost"),
        provider=config.provider,
        default_backend=config.backend,
        backends=examine(config),
        model=config.model,
    )


def _show(system: System, place: dict[str, str]) -> None:
    model = system.model or f"none; for `roost run`, {SET_A_MODEL}"
    terminal.print_table({"version": system.version, **place, "model": model}.items())
    for report in system.backends:
        role = " (the default)" if report.name == system.default_backend else ""
        print(
            terminal.harmless(f"\nbackend {report.name}{role}: {'usable' if report.usable else 'cannot run'}")
        )
        for check in report.checks:
            _show_check(check)


def _show_check(check: Check) -> None:
    status = terminal.styled(f"{check.status:<7}", sys.stdout, fg=_COLOURS[check.status])
    finding = f"{check.name}: {check.detail}" + (f"\nfix: {check.fix}" if check.fix else "")
    print(f"  {status}  " + terminal.harmless(finding).replace("\n", "\n" + " " * 11))
