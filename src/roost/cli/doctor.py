"""`roost doctor`."""

from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, get_args

from typer import Argument, BadParameter, Exit, Option, Typer

from roost.cli import terminal
from roost.cli.checks import show_check
from roost.cli.connect import connect, local_data
from roost.cli.options import SET_A_MODEL, Json
from roost.cli.suggestions import suggestions
from roost.config import Config, load_config
from roost.datadir import DataDir, default_data_dir
from roost.loading import loading
from roost.schema.network import OverlayStatus
from roost.schema.sandboxes import Check, Guarantee, LiveEnvironment, System
from roost.schema.workspaces import Workspace

app = Typer()


@app.command()
def doctor(
    workspace: Annotated[
        str | None, Argument(metavar="[WS]", help="Report on this workspace's sandbox instead.")
    ] = None,
    data_dir: Annotated[Path | None, Option(help="As for `roost serve`.")] = None,
    backend: Annotated[str | None, Option(help="As for `roost serve`.")] = None,
    config: Annotated[Path | None, Option(help="As for `roost serve`.")] = None,
    json: Json = False,
) -> None:
    """Say whether sandboxes can run here, and how to mend what cannot.

    It needs no server. Given no option, it reports on the one that is serving, if any.
    """
    if workspace is not None:
        if data_dir or backend or config:
            raise BadParameter("a workspace is examined by its server, which has its own settings")
        _report_on(workspace, json)
        return
    data, shared = local_data(), []
    serving = data is None or ((record := data.running_server()) and not record.background)
    if data_dir or backend or config or not serving:
        settings = load_config(config, data_dir=data_dir, backend=backend)
        system = _examine(settings)
        running = settings.data.running_server()
        place = {"data folder": str(settings.data_dir), "server": running.url if running else "not running"}
        if settings.data.has_a_worker():
            place["worker"] = "running"
        if settings.database_url:
            from roost.server.reaching import examine_shared  # an embedded server does without its imports

            shared = examine_shared(settings)
    else:
        with connect() as client:
            system, place = client.system(examine=True), {"server": client.url}

    if json:
        cluster = {"cluster": [check.model_dump() for check in shared]} if shared else {}
        terminal.print_json(system.model_dump(mode="json") | cluster)
    else:
        _show(system, place)
        if shared:
            print("\ncluster:")
        for check in shared:
            show_check(check)
    usable = all(report.usable for report in system.backends if report.name == system.default_backend)
    if not usable or any(check.status == "failed" for check in shared):
        raise Exit(1)


def _report_on(workspace: str, json: bool) -> None:
    with connect() as client:
        record, environment = client.workspace(workspace).info(), client.sandbox(workspace).environment()
        worker, overlay = client.sandbox(workspace).info().worker, client.sandbox(workspace).network().overlay
    here = DataDir(default_data_dir()).running_server()
    is_local = here and here.url == client.url
    checks = list(suggestions(record)) if is_local and environment.enforced["filesystem"] else []
    if json:
        advice = [check.model_dump() for check in checks]
        terminal.print_json(environment.model_dump(mode="json") | {"suggestions": advice})
        return
    terminal.print_table([*([("worker", worker)] if worker else []), *_facts(record, environment, overlay)])
    print()
    mounts = [
        (each.path, "yes" if each.writable else "no", "yes" if each.kept else "no", each.description)
        for each in environment.mounts
    ]
    terminal.print_table([("MOUNT", "WRITABLE", "KEPT", ""), *mounts])
    print()
    terminal.print_table([("LIMIT", "SET TO", "IN USE", "ENFORCED"), *_limits(environment)])
    for check in checks:
        print()
        show_check(check)


def _facts(
    record: Workspace, environment: LiveEnvironment, overlay: OverlayStatus | None
) -> Iterator[tuple[str, str]]:
    isolated = [kind for kind in get_args(Guarantee) if environment.enforced[kind]]
    yield "backend", f"{environment.backend}, isolating {', '.join(isolated) or 'NOTHING'}"
    yield "user", f"{environment.user.name} ({environment.user.uid}:{environment.user.gid})"
    yield "root", environment.paths.workspace + (f", which is {record.attach}" if record.attach else "")
    if environment.devices:
        yield "devices", ", ".join(environment.devices)
    yield "cwd", environment.cwd
    yield "network", record.settings.network.mode
    if overlay:
        cause = f": {overlay.error.message}" if overlay.error else ""
        yield "overlay", f"{overlay.name} ({overlay.provider}), {overlay.state}{cause}"
    yield "free disk", f"{environment.usage.free_disk_mb:,.0f} MB"
    for name, release in environment.toolkit.items():
        yield name, release or "missing"


def _limits(environment: LiveEnvironment) -> Iterator[tuple[str, ...]]:
    for name, limit in environment.limits:
        amounts = limit, getattr(environment.usage, name, None)
        shown = ("-" if amount is None else f"{amount:,}" for amount in amounts)
        holds = "yes" if environment.enforced.get(f"{name}_cached_writes", True) else "not on cached writes"
        yield name, *shown, holds if environment.enforced[name] else "no"


def _examine(config: Config) -> System:
    with loading():
        import anyio

        from roost.backends.cdi import registry as cdi
        from roost.server import examine, settle  # slow, and `roost --help` imports this module
        from roost.worker.egress.overlays import providers

    reports = examine(config)
    return System(
        version=version("roost"),
        provider=config.provider,
        default_backend=settle(config, {each.name for each in reports if each.usable}.__contains__).backend,
        backends=reports,
        devices=cdi.listing(config),
        overlays=anyio.run(providers.examine, config),
        model=config.model,
    )


def _show(system: System, place: dict[str, str]) -> None:
    model = system.model or f"none; for `roost run`, {SET_A_MODEL}"
    terminal.print_table(
        {"version": system.version, "provider": system.provider, **place, "model": model}.items()
    )
    absent = [
        each
        for each in system.backends
        if not each.usable and each.name not in (system.default_backend, "bubblewrap")
    ]
    for report in (each for each in system.backends if each not in absent):
        role = " (the default)" if report.name == system.default_backend else ""
        print(
            terminal.harmless(f"\nbackend {report.name}{role}: {'usable' if report.usable else 'cannot run'}")
        )
        for check in report.checks:
            show_check(check)
    if absent:
        print("\nThese cannot run; `roost doctor --backend NAME` says what would help:")
        causes = (
            (each.name, next(check for check in each.checks if check.status == "failed")) for each in absent
        )
        terminal.print_table((f"  {name}", cause.detail) for name, cause in causes)
    if system.devices.offered:
        print()
        rows = [(each.name, "yes" if each.allowed else "no", each.spec) for each in system.devices.offered]
        terminal.print_table([("DEVICE", "ALLOWED", "SPEC"), *rows])
    for problem in system.devices.problems:
        print()
        show_check(Check(name="devices", status="warning", detail=problem))
    for overlay in system.overlays:
        places = ", ".join([*overlay.routes, *overlay.domains])
        print(terminal.harmless(f"\noverlay {overlay.name} ({overlay.provider}): {places}"))
        for check in overlay.checks:
            show_check(check)
