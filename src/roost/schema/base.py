"""What all public models share."""

import re
import secrets
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Any, Generic, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from roost import loading
from roost.errors import RoostError, from_code

T = TypeVar("T")

MAX_JSON_BYTES = 16 * 2**20
MAX_PAGE = 1000
S3_URL = r"s3://[a-z0-9][a-z0-9.-]{1,62}(/(?!\.\.?(/|$))[^/\x00-\x1f]{1,255}){0,50}/?"
_MAX_VARIABLES_BYTES = 2**19  # Linux starts no program with over 2 MiB, and there are two layers

GENERIC = ConfigDict(use_attribute_docstrings=False)
"""A class like `Page[Run]` has no source, and pydantic would search every loaded module for it."""


class Model(BaseModel):
    """Something that the server says. A client ignores fields that a newer server adds."""

    model_config = ConfigDict(
        frozen=True,
        use_attribute_docstrings=loading.describes_fields,
        allow_inf_nan=False,
        json_schema_serialization_defaults_required=True,  # an answer leaves out no field
        # Any bound makes pydantic check that a string is Unicode; JSON can spell lone surrogates.
        str_max_length=2**31,
        defer_build=True,
    )

    @classmethod
    @cache
    def __class_getitem__(cls, parameters: Any) -> Any:  # type: ignore[override]
        """pydantic holds a class like `Page[Run]` only weakly, and takes milliseconds to make it anew."""
        return super().__class_getitem__(parameters)


class Input(Model):
    """Something that a caller says. A misspelt field is an error, never a silent default."""

    model_config = ConfigDict(extra="forbid", defer_build=False)  # FastAPI warns about a deferred body


class Page(Model, Generic[T]):
    model_config = GENERIC

    items: list[T]
    next_cursor: str | None = Field(
        default=None, description="Pass it as `cursor` for the next page; null on the last."
    )


class ErrorDetail(Model):
    code: str
    message: str
    hint: str | None = None

    @classmethod
    def of(cls, error: RoostError) -> Self:
        return cls(
            code=error.code, message=printable(error.message), hint=printable(error.hint or "") or None
        )

    def exception(self) -> RoostError:
        return from_code(self.code, self.message, self.hint)


class ErrorResponse(Model):
    error: ErrorDetail


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not contain a NUL character")
    return text


def matching(pattern: str, rule: str) -> AfterValidator:
    """Require `pattern`, and explain a mismatch with `rule` rather than with the pattern."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{text[:80]!r} {rule}")
        return text

    return AfterValidator(check)


def fit_a_process(variables: dict[str, T]) -> dict[str, T]:
    if sum(len(f"{name}={value}".encode()) for name, value in variables.items()) > _MAX_VARIABLES_BYTES:
        raise ValueError(f"are over {_MAX_VARIABLES_BYTES // 1024} KiB together; put the bulk in a file")
    return variables


NoNul = AfterValidator(_without_nul)
SandboxPath = Annotated[str, Field(min_length=1, max_length=4096), NoNul]
Name = Annotated[
    str,
    matching(r"\w[\w.-]{0,62}", "must be 1 to 63 letters, digits, '_', '.' or '-', not led by '.' or '-'"),
]
S3Url = Annotated[
    str, matching(S3_URL, "must be s3://BUCKET/PREFIX"), AfterValidator(lambda url: url.rstrip("/"))
]
VariableName = Annotated[str, matching(r"[^=\0]{1,256}", "is not a variable's name")]
VariableValue = Annotated[str, Field(max_length=32_000), NoNul]
Variables = Annotated[dict[VariableName, VariableValue], Field(max_length=256), AfterValidator(fit_a_process)]


def explain(errors: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's findings as one line, without the input, which may be huge or secret."""
    findings = []
    for error in list(errors)[:5]:
        place = ".".join(str(part) for part in error["loc"])
        message = error["msg"].removeprefix("Value error, ")
        findings.append(f"{place}: {message}" if place else message)
    return printable("; ".join(findings))


def printable(text: str) -> str:
    """`text` with any lone surrogate spelt out, so that it can be encoded."""
    return text.encode(errors="backslashreplace").decode()


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(8)


def now() -> datetime:
    return datetime.now(UTC)
