"""`dotted.key=value` on the command line, as a JSON merge patch of a workspace.

Whether `8080` is a number, and whether the dot in `labels.app.kind` nests, depends on the field. The
workspace's own schema decides both, so a new setting needs nothing here.
"""

import difflib
import json
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from typer import BadParameter

from roost.schema.workspaces import WorkspaceFields

Json = dict[str, Any]


def as_patch(assignments: Iterable[str]) -> Json:
    patch: Json = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not (equals and all(key.split("."))):
            raise BadParameter(f"{assignment!r} is not KEY=VALUE, such as labels.team=web")
        if key.partition(".")[0] not in WorkspaceFields.model_fields:
            key = f"settings.{key}"
        (*parents, last), schema = _locate(key, _schema())
        place = patch
        for parent in parents:
            place = place.setdefault(parent, {})
            if not isinstance(place, dict):
                raise BadParameter(f"{key} lies within {parent}, which was just given another value")
        place[last] = _value(text, schema)
        if (inner := _keys(schema)) and not (_takes_text(schema) or isinstance(place[last], dict | None)):
            keys = ", ".join(f"{key.removeprefix('settings.')}.{each}" for each in inner)
            raise BadParameter(f"{assignment!r} needs one of the keys {keys}")
    return patch


def as_settings(assignments: Iterable[str], over: Json | None = None) -> Json:
    """For what has settings alone: a profile or a runtime."""
    patch = as_patch(assignments)
    if others := patch.keys() - {"settings"}:
        raise BadParameter(f"{min(others)} is a workspace's own, and not a setting")
    settings: Json = _patched({"settings": over or {}}, patch).get("settings", {})
    return settings


def without_nulls(patch: Json) -> Json:
    """What `patch` makes of nothing."""
    return _patched({}, patch)


def _patched(old: object, patch: Json) -> Json:
    new = dict(old) if isinstance(old, dict) else {}
    for key, value in patch.items():
        if value is None:
            new.pop(key, None)
        else:
            new[key] = _patched(new.get(key), value) if isinstance(value, dict) else value
    return new


def as_assignments(document: Json, prefix: str = "") -> Iterator[tuple[str, str]]:
    """The keys and values that would make `document`."""
    for key, value in document.items():
        if isinstance(value, dict):
            yield from as_assignments(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, value if isinstance(value, str) else json.dumps(value)


def _locate(key: str, schema: Json) -> tuple[list[str], Json]:
    """The path that `key` spells within `schema`, and the schema of the value there."""
    first, _, rest = key.partition(".")
    field: Json = {}
    for form in _forms(schema):
        entry = form.get("additionalProperties")
        if isinstance(entry, dict) and _takes_text(entry):
            name, _, last = key.rpartition(".")
            inner = [each["properties"][last] for each in _forms(entry) if last in each.get("properties", {})]
            return ([name, last], inner[0]) if name and inner else ([key], entry)
        field = form.get("properties", {}).get(first) or entry or field
    # Only a near miss is refused here. Any other key may be one that a newer server knows.
    if not field and (near := difflib.get_close_matches(first, _keys(schema), n=1, cutoff=0.75)):
        raise BadParameter(f"there is no setting {first!r}; did you mean {near[0]!r}?")
    if not rest:
        return [first], field
    path, field = _locate(rest, field)
    return [first, *path], field


def _value(text: str, schema: Json) -> object:
    forms = list(_forms(schema))
    takes_names = any(form.get("type") == "array" and _takes_text(form.get("items", {})) for form in forms)
    if (
        takes_names
        and text not in ("null", *(form.get("const") for form in forms))
        and text[:1] not in ("[", '"')
    ):
        return [each.strip() for each in text.split(",") if each.strip()]
    try:
        value = json.loads(text, parse_constant=str)
    except ValueError:
        return text
    if takes_names:
        return value
    return text if _takes_text(schema) and not isinstance(value, str | None) else value


def _keys(schema: Json) -> list[str]:
    return [key for form in _forms(schema) for key in form.get("properties", {})]


def _takes_text(schema: Json) -> bool:
    return any(form.get("type") == "string" for form in _forms(schema))


def _forms(schema: Json) -> Iterator[Json]:
    if "$ref" in schema:
        yield from _forms(_schema()["$defs"][schema["$ref"].rpartition("/")[2]])
    for alternative in [*schema.get("anyOf", []), *schema.get("oneOf", [])]:
        yield from _forms(alternative)
    yield schema


@cache
def _schema() -> Json:
    return WorkspaceFields.model_json_schema()
