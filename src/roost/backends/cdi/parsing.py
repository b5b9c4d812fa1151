"""A spec file's JSON or YAML, without the guesses that would make it say something else than to an engine."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

import yaml


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Scalars stay text, or the device `1:0` would be `60`, and `1.10` would be `1.1`."""

    def mapping(self, node: yaml.MappingNode) -> Any:
        _check_unique(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        return self.construct_mapping(node)


for _tag in ("bool", "int", "float", "timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_scalar)
_Loader.add_constructor("tag:yaml.org,2002:map", _Loader.mapping)


def parse(content: bytes, suffix: str) -> object:
    """Raises ValueError. Either parser knows the encoding by its byte order mark."""
    try:
        if suffix == ".json":
            return json.loads(content, object_pairs_hook=_object)
        return yaml.load(content, _Loader)
    except json.JSONDecodeError as error:
        raise ValueError(_at(content, error.lineno - 1, f"JSON: {error.msg}")) from error
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise ValueError(_at(content, mark.line if mark else 0, f"YAML: {error.problem}")) from error
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(" ".join(str(error).split())) from error


def _at(content: bytes, index: int, fault: str) -> str:
    """Neither a tab nor a no-break space can be seen, and the parser may stumble only on a later line."""
    lines = [line.decode(errors="replace") for line in content.splitlines()[: index + 1]] or [""]
    pasted = [f"; line {n} has a no-break space" for n, line in enumerate(lines, 1) if "\xa0" in line]
    return f"line {len(lines)}, {lines[-1][:60]!r}, is not valid {fault}{''.join(pasted[-1:])}"


def _object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    _check_unique(key for key, _ in pairs)
    return dict(pairs)


def _check_unique(keys: Iterable[str]) -> None:
    for key, count in Counter(keys).items():
        if count > 1:
            raise ValueError(f"{key} is given twice in one place")
