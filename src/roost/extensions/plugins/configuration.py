"""A plugin's configuration: values that fit its JSON Schema, some of them secret."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import JsonValue

from roost import masking
from roost.catalog.shapes import suggestion
from roost.errors import InvalidRequest
from roost.extensions.actions import not_json
from roost.masking import MASK

Schema = dict[str, Any]

_MAX_BYTES = 64_000  # it travels in one variable
_HINT = "nothing was changed"


def vetted_schema(given: Schema) -> Schema:
    """Raises ValueError, also for a secret that would not be treated as one."""
    from roost.catalog.inputs import InputSchema  # slow to load

    schema: Schema = InputSchema(given).schema
    fields = schema["properties"]
    if not all(isinstance(each, dict) for each in fields.values()):
        raise ValueError("each of its properties must be a schema, such as `{type: string}`")
    for node in _mappings(schema):
        if node.get("secret") is True:
            raise ValueError("JSON Schema has no `secret`; say `writeOnly: true`")
        if node.get("writeOnly") is True and not (
            node.get("type") == "string" and any(node is each for each in fields.values())
        ):
            raise ValueError("only a string among the topmost properties can be writeOnly")
    return schema


@dataclass(frozen=True)
class Configuration:
    plain: Mapping[str, JsonValue] = field(default_factory=dict)
    secret: Mapping[str, JsonValue] = field(default_factory=dict, repr=False)
    locked: bool = False
    """It has secrets that the server's key does not open."""

    @property
    def shown(self) -> dict[str, JsonValue]:
        return {**self.plain, **dict.fromkeys(self.secret, MASK)}

    def for_the_plugin(self, schema: Schema) -> dict[str, JsonValue]:
        defaults = {name: each["default"] for name, each in schema["properties"].items() if "default" in each}
        return {**defaults, **self.plain, **self.secret}

    def changed(self, schema: Schema, changes: Mapping[str, JsonValue]) -> "Configuration":
        """Raises InvalidRequest."""
        hidden = self._hidden(schema)
        given = {name: value for name, value in changes.items() if not (name in hidden and value == MASK)}
        values = {
            name: value for name, value in {**self.plain, **self.secret, **given}.items() if value is not None
        }
        # Secrets that do not open are given up only for others, never for a change of something else.
        new = _split(values, hidden, locked=self.locked and bool(hidden) and hidden.isdisjoint(given))
        if fault := new.fault(schema):
            raise InvalidRequest(f"the configuration is refused: {fault}", hint=_HINT)
        new.conceal()
        return new

    def under(self, schema: Schema) -> "Configuration":
        """The same values, whether or not they fit, with those hidden that this schema calls secret."""
        if self.locked:  # nothing could be sealed beside them
            hidden = self._hidden(schema)
            return replace(
                self, plain={name: each for name, each in self.plain.items() if name not in hidden}
            )
        return _split({**self.plain, **self.secret}, self._hidden(schema), locked=False)

    def conceal(self) -> None:
        masking.conceal(*map(str, self.secret.values()))

    def fault(self, schema: Schema) -> str | None:
        """Why a plugin cannot start with this, in words that hold no secret. It may take a moment."""
        from roost.catalog.inputs import InputSchema

        fields, values = schema["properties"], self.for_the_plugin(schema)
        if self.locked:
            return "the server's secret key does not open its secrets; restore the key, or give them again"
        if unknown := min(values.keys() - fields.keys(), default=None):
            return f"it has no field {unknown[:80]!r}{suggestion(unknown, fields)}"
        if fault := not_json(values):
            return fault
        if len(json.dumps(values)) > _MAX_BYTES:
            return f"it is over {_MAX_BYTES:,} bytes"
        for name, value in self.secret.items():
            if not isinstance(value, str) or len(value) < len(MASK):
                return f"{name} is a secret, and must be text of {len(MASK)} characters or more"
        if not (fault := InputSchema(schema).fault_in(values)):
            return None
        # The library quotes the value that it refuses, which may be all of them.
        if (name := fault.partition(":")[0]) in self.secret:
            return f"{name} does not fit its schema, {json.dumps(fields[name], ensure_ascii=False)}"
        return "its fields do not go together" if self.secret and fault.startswith("{") else fault

    def _hidden(self, schema: Schema) -> set[str]:
        """A secret stays one even where a new schema no longer says so."""
        return {*self.secret, *(name for name, each in schema["properties"].items() if each.get("writeOnly"))}


def _split(values: Mapping[str, JsonValue], hidden: set[str], *, locked: bool) -> Configuration:
    return Configuration(
        {name: value for name, value in values.items() if name not in hidden},
        {name: value for name, value in values.items() if name in hidden},
        locked,
    )


def _mappings(node: Any) -> Iterator[Schema]:
    if isinstance(node, dict):
        yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _mappings(child)
