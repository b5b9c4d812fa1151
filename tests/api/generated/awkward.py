"""Values that a schema allows and a database, a file system or an encoder may not, put in every place."""

_TEXTS = ("a\0b", "1.\0", "a\ud800", "", " ", "²", "é" * 200, "a" * 5000, "a\nb", "..", "9" * 30)
_NUMBERS = (-1, 0, 2**31, 2**63, 10**400, 1e308, 5e-324, float("inf"), float("nan"))
_PARTS = {"path": "path", "query": "query", "header": "headers"}


class Key(str):
    """The last step of a place where the name is replaced, and not its value."""


def trials(request, parameters):
    """Each is a value and its place. Of the `parameters`, also those that the request does not give."""
    for each in parameters:
        is_a_number = any(word in str(each["schema"]) for word in ("'integer'", "'number'"))
        place = _PARTS[each["in"]], each["name"]
        yield from ((value, place) for value in (_NUMBERS if is_a_number else _TEXTS))
    yield from _within(request.get("body"), ("body",))


def _within(value, place):
    if isinstance(value, str):
        yield from ((each, place) for each in (*_TEXTS, None, float("nan")))
    elif isinstance(value, int | float):
        yield from ((each, place) for each in (*_NUMBERS, None))
    elif isinstance(value, dict | list):
        yield from ((each, place) for each in (None, [], {}))
        for step, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _within(each, (*place, step))
        if isinstance(value, dict) and value:
            yield from ((each, (*place, Key(next(iter(value))))) for each in _TEXTS)


def put(value, within, place):
    """A copy of `within` that has `value` at `place`."""
    step, *rest = place
    if isinstance(step, Key):
        return {value if name == step else name: each for name, each in within.items()}
    changed = within.copy()
    changed[step] = put(value, within[step], rest) if rest else value
    return changed
