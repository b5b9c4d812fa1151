"""The public surface, as one line for each name that a release promises."""

import inspect
import re
import typing
from pathlib import Path

import typer.main
from fastapi.routing import APIWebSocketRoute
from pydantic import BaseModel

import roost
from roost.api import app
from roost.cli import main
from roost.config import Config
from roost.engine import directives
from roost.extensions.plugins import knowledge
from roost.extensions.skills import activation
from roost.tools import builtin

LISTING = Path(__file__).parents[1] / "surface.txt"


def promised():
    return set(LISTING.read_text().splitlines())


def present():
    return {*_python(), *_commands(), *_settings(), *_http(), *_tools(), *_metrics()}


def exported():
    return {name: getattr(roost, name) for name in roost.__all__}


def methods(kind):
    """Those that Roost defines, and not pydantic. Only a client is made by its caller."""
    for owner in (each for each in kind.__mro__ if each.__module__.startswith("roost.")):
        for name, member in dict(vars(owner)).items():
            function = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
            is_public = not name.startswith("_") or (name == "__init__" and kind is roost.Client)
            if is_public and inspect.isfunction(function) and function.__module__.startswith("roost."):
                yield name, function


def attributes(client):
    """What each handle holds, such as `sandbox.files`. Making these sends no request."""
    for handle in (client, client.workspace("a"), client.sandbox("a"), client.session("a"), client.run("a")):
        yield from ((type(handle), name, value) for name, value in vars(handle).items() if name[0] != "_")


def _python():
    for name, kind in exported().items():
        yield f"python {name}"
        if not inspect.isclass(kind) or name.startswith("Async"):  # its twin is generated from it
            continue
        if issubclass(kind, roost.RoostError):
            yield f"error {kind.code} {kind.status} {name}({kind.__base__.__name__})"
        elif issubclass(kind, BaseModel):
            yield from _fields(name, kind.model_fields)
        else:
            yield from _fields(name, inspect.get_annotations(kind))
        for method, function in methods(kind):
            yield f"python {name}.{method}"
            yield from (f"python {name}.{method}({each})" for each in _arguments(function))
    with roost.Client("http://127.0.0.1:1", "unused") as client:
        yield from (f"python {kind.__name__}.{name}" for kind, name, _ in attributes(client))


def _fields(owner, names):
    return (f"field {owner}.{name}" for name in names)


def _arguments(function):
    """One that may be given by position has that before its name."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for position, each in enumerate(parameters, 1):
        if each.kind is each.KEYWORD_ONLY:
            yield each.name
        elif typing.get_origin(each.annotation) is typing.Unpack:
            yield from typing.get_args(each.annotation)[0].__annotations__
        else:
            yield f"{position}: {each.name}"


def _commands(command=None, path="roost"):
    command = command or typer.main.get_command(main._app("--help"))
    yield f"command {path}"
    for each in command.params:
        if not getattr(each, "hidden", False):
            yield from (f"command {path} {flag}" for flag in each.opts if flag.startswith("-"))
    for name, child in getattr(command, "commands", {}).items():
        yield from _commands(child, f"{path} {name}")


def _settings():
    return (f"setting {name}" for name in Config.model_fields)


def _http():
    document = app.document()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            yield (route := _route(method, path))
            given = (each for each in operation.get("parameters", []) if each["in"] != "path")
            yield from (f"{route} {each['in']} {each['name'].lower()}" for each in given)
    for route in (each for module in app._ROUTES for each in module.router.routes):
        if isinstance(route, APIWebSocketRoute):
            yield _route("websocket", f"/api/v1{route.path}")
    for title, schema in document["components"]["schemas"].items():
        name = "Page" if title.startswith("Page_") else title.removesuffix("-Input").removesuffix("-Output")
        yield from _fields(name, schema.get("properties", {}))
        yield from (f"value {name}.{each}" for each in _values(schema))


def _route(method, path):
    """What a part of the path is called never reaches a caller."""
    return f"route {re.sub(r'{[^}]*}', '{}', path)} {method.upper()}"


def _values(schema):
    """The words that each field can hold, and so every type of event."""
    for name, field in schema.get("properties", {}).items():
        for choice in (field, field.get("items", {}), *field.get("anyOf", [])):
            words = choice.get("enum", [choice["const"]] if "const" in choice else [])
            yield from (f"{name} {word}" for word in words)


def _tools():
    tools = {tool.name: tool.arguments for tool in (*builtin.BUILTIN, *builtin.DESKTOP)} | {
        "todo": directives.TodoArguments,
        "switch_agent": directives.SwitchArguments,
        directives.DELEGATE: directives.DelegateArguments,
        activation.NAME: activation.ActivateArguments,
        knowledge.TOOL: knowledge._Search,
    }
    for name, arguments in tools.items():
        schema = arguments.model_json_schema()
        yield from (f"tool {name} {each}" for each in (*schema["properties"], *_values(schema)))


def _metrics():
    """From the source, since no one process has the gauges of every role."""
    for file in ("metrics.py", "server/gauges.py"):
        source = (Path(roost.__file__).parent / file).read_text()
        names = re.findall(r'(?:gauges?|_counters?|_durations)\(\s*"(\w+)"', source)
        yield from (f"metric roost_{name}" for name in names)
