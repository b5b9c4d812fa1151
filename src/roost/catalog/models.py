"""`models/*.yaml`, which define models, and the aliases that lead to them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field, model_validator

from roost.catalog.documents import Broken, load
from roost.catalog.shapes import Description, Lower, Report, Shape, expand, line_of
from roost.catalog.sources import MAX_ENTRIES

Temperature = Annotated[float, Field(ge=0, le=2)]
_Word = Annotated[str, Field(min_length=1, max_length=300)]
_Window = Annotated[int, Field(ge=1, le=10**9)]

DEFAULT = "default"
"""The server's own model."""


@dataclass(frozen=True)
class ModelDefinition:
    provider: str
    name: str
    url: str | None = field(default=None, repr=False)
    key: str | None = field(default=None, repr=False)
    context_window: int | None = None
    description: str = ""


class Alias(Shape):
    tolerated = ("top_p", "max_tokens")

    ref: _Word
    temperature: Temperature | None = None

    @model_validator(mode="before")
    @classmethod
    def _just_a_name(cls, value: Any) -> Any:
        return {"ref": value} if isinstance(value, str) else value


class _Definition(Shape):
    # Without its url, a key would go to the provider's usual address.
    guarding = ("url",)
    mistaken = dict.fromkeys(("base_url", "api_base", "api_url", "endpoint"), "did you mean url?")

    provider: Annotated[_Word, Lower]
    name: _Word
    url: str | None = None
    key: str | None = None
    context_window: _Window | None = None
    description: Description = ""
    metadata: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _window_from_metadata(cls, values: Any) -> Any:
        metadata = values.get("metadata") if isinstance(values, dict) else None
        if isinstance(metadata, dict) and "context_window" not in values:
            window = metadata.get("contextWindowTokens") or metadata.get("max_model_len")
            return values | {"context_window": window} if window else values
        return values


def read_models(report: Report, env: Mapping[str, str]) -> Iterator[tuple[str, ModelDefinition]]:
    document = load(report.text()) or {}
    if not isinstance(document, dict) or len(document) > MAX_ENTRIES or _is_flat(document):
        raise Broken(f"it must be up to {MAX_ENTRIES} of `NAME: {{provider, name, url, key}}`", 1)
    for name, values in document.items():
        with report.attempt():
            try:
                given = report.fit(_Definition, values)
                url, key = (text and expand(text, env).strip() for text in (given.url, given.key))
                if url is not None and not url.lower().startswith(("http://", "https://")):
                    raise ValueError("url must start with http:// or https://")
            except (Broken, ValueError) as error:
                line = getattr(error, "line", None) or line_of(name)
                raise Broken(f"{name[:80]}: {error}", line) from None
            window = given.context_window
            yield name, ModelDefinition(given.provider, given.name, url, key, window, given.description)


def _is_flat(document: Mapping[Any, Any]) -> bool:
    return isinstance(document.get("provider"), str)


def follow(ref: str, aliases: Mapping[str, Alias]) -> tuple[str, float | None]:
    """Where `ref` leads, and the first temperature on the way."""
    temperature, seen = None, set()
    while ref in aliases and ref not in seen:
        seen.add(ref)
        temperature = aliases[ref].temperature if temperature is None else temperature
        ref = aliases[ref].ref
    return ref, temperature


def resolve(
    ref: str, aliases: Mapping[str, Alias], models: Mapping[str, ModelDefinition]
) -> ModelDefinition | str:
    ref, _ = follow(ref, aliases)
    if ref.startswith("platform/"):  # a name from another server's list, which here has one entry
        name = ref.removeprefix("platform/")
        return name if ":" in name else DEFAULT
    return models.get(ref.removeprefix("workspace/"), DEFAULT if ref == "inherit" else ref)
