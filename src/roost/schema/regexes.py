"""Regular expressions from hostile files. Python's engine can hold the interpreter for ever."""

from collections.abc import Callable
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

MAX_LENGTH = 500


@lru_cache(maxsize=256)
def searcher(pattern: str) -> Callable[[str], bool]:
    """Tells, in linear time, whether `pattern` occurs in a text. Raises ValueError."""
    if len(pattern) > MAX_LENGTH:
        raise ValueError(f"a regular expression may have {MAX_LENGTH} characters")
    try:
        schema = core_schema.str_schema(pattern=pattern, regex_engine="rust-regex")
        return SchemaValidator(schema).isinstance_python
    except SchemaError as error:
        cause = str(error).splitlines()[-1].strip().removeprefix("error: ")
        raise ValueError(f"is not a usable regular expression: {cause}") from None
