"""From a name such as `anthropic:NAME` to a model that is ready to be asked."""

import re
from importlib.metadata import metadata
from urllib.parse import urlsplit

from pydantic_ai import models
from pydantic_ai.exceptions import UserError
from pydantic_ai.providers import infer_provider_class

from roost.engine.models.failures import Redactor
from roost.engine.models.streaming import StreamingModel
from roost.errors import InvalidConfig

COMPATIBLE = "openai-compatible"
_FORMS = f"use anthropic:NAME, openai:NAME, {COMPATIBLE}:NAME, or another of pydantic-ai's providers"


def connect(name: str, *, url: str | None, key: str | None, window: int | None = None) -> StreamingModel:
    """Blocks while it imports the provider's SDK. It sends nothing."""
    provider, _, model_name = name.strip().partition(":")
    if not (provider and model_name):
        raise InvalidConfig(f"the model {name!r} is not of the form provider:name", hint=_FORMS)
    redact = Redactor(key, url)
    if provider == COMPATIBLE:
        model = _compatible(model_name, url, key)
    elif url or key:
        # Ignoring them would send the project to a server that the operator did not mean.
        raise InvalidConfig(
            f"ROOST_MODEL_URL and ROOST_MODEL_KEY do not apply to the provider {provider}",
            hint=f"use {COMPATIBLE}:{model_name}, or unset them and set the provider's own variables",
        )
    else:
        model = _named(provider, model_name, redact)
    return StreamingModel(name.strip(), model, redact, window)


def base_of(url: str) -> str:
    return url.strip().rstrip("/").removesuffix("/chat/completions")


def _compatible(name: str, url: str | None, key: str | None) -> models.Model:
    # Here, so that no one waits for an SDK that they do not use.
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    if not (url and _is_http(url)):
        raise InvalidConfig(
            f"{COMPATIBLE}:{name} needs an http or https address in ROOST_MODEL_URL",
            hint="give the part before /chat/completions, such as http://127.0.0.1:8080/v1",
        )
    # Given no key, the SDK would send OPENAI_API_KEY to this other server.
    provider = OpenAIProvider(
        base_url=base_of(url),
        api_key=(key or "").strip() or "none",
    )
    return OpenAIChatModel(name, provider=provider)


def _named(provider: str, name: str, redact: Redactor) -> models.Model:
    try:
        infer_provider_class(provider)
    except ValueError:
        raise InvalidConfig(f"there is no model provider {provider!r}", hint=_FORMS) from None
    except ImportError:
        raise _not_installed(provider) from None
    try:
        return models.infer_model(f"{provider}:{name}")
    except ImportError:
        raise _not_installed(provider) from None
    except UserError as error:
        # pydantic-ai goes on with advice for its own programmers; the variable is all that applies here.
        if variable := re.search(r"Set the `(\w+)` environment variable", str(error)):
            raise InvalidConfig(
                f"the provider {provider} needs {variable[1]}", hint="set it for the server, and restart that"
            ) from None
        raise InvalidConfig(f"cannot set up {provider}: {redact(str(error))}", hint=_FORMS) from None


def _not_installed(provider: str) -> InvalidConfig:
    extra = provider.removeprefix("gateway/").partition("-")[0]
    ours = extra in metadata("roost").get_all("Provides-Extra", [])
    what = f"Roost again with its extra, as in '.[{extra}]'," if ours else f"'pydantic-ai-slim[{extra}]'"
    return InvalidConfig(
        f"the provider {provider} is not installed", hint=f"install {what} for the server, and restart that"
    )


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url.strip())
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
