"""`roost plugin`."""

import json as json_module
import os
from typing import Annotated, Any

from typer import Argument, BadParameter, Exit, Option, Typer

from roost.cli import terminal
from roost.cli.assignments import as_assignments, as_patch
from roost.cli.connect import connect
from roost.cli.options import Json, Yes
from roost.cli.progress import Waiting
from roost.cli.secret import read_secret
from roost.client.sync.plugins import Options
from roost.errors import SetupFailed
from roost.schema.plugins import SHIPPED, Plugin

app = Typer(name="plugin", help="Install and run plugins, for workspaces to bind.")

Name = Annotated[str, Argument(metavar="NAME")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="For its sandbox: network, limits, env, mounts or backend."),
]
Ref = Annotated[str | None, Option("--ref", metavar="REF", help="A branch, a tag or a commit.")]
Folder = Annotated[str, Option("--path", metavar="DIR", help="Its folder within the repository.")]
_SOURCE = "knowledge, webhook, a folder such as ./mine, an archive or a git URL."


@app.command()
def install(
    source: Annotated[str, Argument(metavar="SOURCE", help=_SOURCE)],
    name: Annotated[str | None, Option("--name", metavar="NAME", help="In place of its own.")] = None,
    settings: Settings = None,
    ref: Ref = None,
    folder: Folder = "",
    json: Json = False,
) -> None:
    """Install a plugin and start it.

    Bind it with: roost ws set WS extensions.plugins=NAME
    """
    _conclude(_fetch(source, ref, folder, Options(name=name, settings=_patch(settings))), json)


@app.command()
def upgrade(
    name: Name,
    source: Annotated[
        str | None, Argument(metavar="[SOURCE]", help="By default, where it came from.")
    ] = None,
    fields: Annotated[
        list[str] | None,
        Option("--config", metavar="FIELD=VALUE", help="What the new version needs; without `=`, asked for."),
    ] = None,
    settings: Settings = None,
    ref: Ref = None,
    folder: Folder = "",
    json: Json = False,
) -> None:
    """Replace a plugin's code, and keep its configuration and data. If that fails, the old goes on."""
    config = _config(name, fields, upgrading=True)
    options = Options(name=name, upgrade=True, config=config, settings=_patch(settings))
    _conclude(_fetch(source, ref, folder, options), json)


@app.command()
def configure(
    name: Name,
    fields: Annotated[list[str] | None, Argument(metavar="[FIELD=VALUE | SECRET_FIELD]...")] = None,
    settings: Settings = None,
    json: Json = False,
) -> None:
    """Change a plugin's configuration, and start it anew. The value null removes a field.

    A field without `=` is asked for, or read from stdin, which keeps a secret out of the shell's history.
    """
    _update(name, json, config=_config(name, fields), settings=_patch(settings))


@app.command()
def enable(name: Name, json: Json = False) -> None:
    """Start a plugin, or start it anew. It gets the events that it has missed."""
    _update(name, json, enabled=True)


@app.command()
def disable(name: Name, json: Json = False) -> None:
    """Stop a plugin. It keeps its data, and its events wait for it."""
    _update(name, json, enabled=False)


@app.command("list")
def list_plugins(json: Json = False) -> None:
    """List the installed plugins."""
    with connect() as client:
        plugins = list(client.plugins.list())
    if json:
        terminal.print_models(plugins)
    else:
        rows = [
            (each.name, each.version, each.state, terminal.clipped(each.description, 80)) for each in plugins
        ]
        terminal.print_table([("NAME", "VERSION", "STATE", "DESCRIPTION"), *rows])


@app.command()
def show(name: Name, json: Json = False) -> None:
    """Show a plugin, its configuration and how it fares. Exit with 1 if it has failed."""
    with connect() as client:
        _conclude(client.plugins.get(name), json)


@app.command()
def logs(name: Name) -> None:
    """Print what a plugin has lately written to stderr."""
    with connect() as client:
        print(terminal.harmless(client.plugins.logs(name)), end="")


@app.command()
def delete(name: Name, yes: Yes = False) -> None:
    """Delete a plugin with its configuration and all its data."""
    with connect() as client:
        terminal.confirm(f"Delete {client.plugins.get(name).name} and its data for good?", yes=yes)
        client.plugins.delete(name)


def _fetch(source: str | None, ref: str | None, folder: str, options: Options) -> Plugin:
    """The name of a shipped one is never a path, so a folder that happens to lie here cannot pass for it."""
    is_git = source is not None and ("://" in source or source.startswith("git@"))
    if (ref or folder) and not is_git:
        raise BadParameter("--ref and --path go with a git URL")
    try:
        with connect() as client, Waiting("installing") as waiting:
            if is_git:
                return client.plugins.install({"url": source, "ref": ref, "path": folder}, **options)
            if source and source not in SHIPPED and (os.path.exists(source) or not source.isalnum()):
                return client.plugins.upload(source, progress=waiting.moved, **options)
            return client.plugins.install(source, **options)
    except SetupFailed as error:
        summary, *output = error.message.splitlines()
        for line in output:
            terminal.note(f"| {line}")
        raise SetupFailed(summary, hint=error.hint) from error


def _update(name: str, json: bool, **changes: Any) -> None:
    with connect() as client, Waiting("starting"):
        plugin = client.plugins.update(name, **changes)
    _conclude(plugin, json)


def _patch(assignments: list[str] | None) -> dict[str, object]:
    patch = as_patch(assignments or [])
    return {**patch.pop("settings", {}), **patch}


def _config(name: str, assignments: list[str] | None, *, upgrading: bool = False) -> dict[str, object]:
    """An upgrade may bring fields that the plugin does not have yet."""
    if not assignments:
        return {}
    with connect() as client:
        fields = _fields(client.plugins.get(name))
    config: dict[str, object] = {}
    for key, equals, text in (each.partition("=") for each in assignments):
        if not (equals or upgrading or key in fields):
            raise BadParameter(f"give FIELD=VALUE, where FIELD is one of: {', '.join(fields) or 'none'}")
        config[key] = _value(text, fields.get(key, {})) if equals else read_secret(key)
    return config


def _value(text: str, schema: dict[str, Any]) -> object:
    """Whether `8080` is a number is for the field's schema to say."""
    if text == "null":
        return None
    if schema.get("type") == "string":
        return text
    if schema.get("type") == "array" and not text.startswith("["):
        return [_value(each.strip(), schema.get("items", {})) for each in text.split(",") if each.strip()]
    try:
        return json_module.loads(text, parse_constant=str)
    except ValueError:
        return text


def _fields(plugin: Plugin) -> dict[str, Any]:
    fields: Any = plugin.config_schema["properties"]
    return dict(fields)


def _conclude(plugin: Plugin, json: bool) -> None:
    if json:
        terminal.print_model(plugin)
    else:
        defaults = {name: each.get("default") for name, each in _fields(plugin).items()}
        shown = plugin.model_dump(
            mode="json", exclude={"config_schema", "enabled", "created_at", "updated_at"}
        )
        terminal.print_table(as_assignments(shown | {"config": defaults | plugin.config}))
    if plugin.state == "unconfigured":
        terminal.note(f"it starts once it is configured: roost plugin configure {plugin.name} FIELD=VALUE...")
        for name, each in _fields(plugin).items():
            terminal.note(f"  {name}: {each.get('description') or each.get('type', '')}")
    if plugin.state == "failed":
        raise Exit(1)
