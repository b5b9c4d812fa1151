"""A provider's failures, as errors that say what to do and hold no credential."""

import os
import re
from urllib.parse import unquote

from pydantic_ai import exceptions as ai

from roost.errors import ContextExceeded, Forbidden, ModelRefused, ModelUnavailable, RoostError
from roost.worker.egress.client import refusal

_MAX_DETAIL = 500
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD")
_URL_LOGIN = re.compile(r"(?<=://)[^/@\s]+@")
_SHORTEST_SECRET = 6
"""Anything shorter is a placeholder such as `none`, and masking it would garble the message."""

_AGAIN = "the work so far is kept; retry the run, or send another message"
_KINDS: list[tuple[type[Exception], type[RoostError], str, str]] = [
    (
        ai.ModelAuthenticationError,
        ModelRefused,
        "rejected the key",
        "check the key; a new one for the server takes a restart",
    ),
    (ai.ModelQuotaExceededError, ModelRefused, "is out of quota", "check the account's billing and limits"),
    (ai.ModelNotFoundError, ModelRefused, "was not found", "check its name, and the address"),
    (
        ai.ModelContextWindowExceededError,
        ContextExceeded,
        "cannot hold this session",
        "send a shorter message, and attach long text as a file",
    ),
    (ai.ContentFilterError, ModelRefused, "declined to answer", "reword the task in a new session"),
    (ai.ModelRequestRejectedError, ModelRefused, "refused the request", "check that it can call tools"),
    (ai.ModelRateLimitError, ModelUnavailable, "is rate-limited", f"wait a little; {_AGAIN}"),
    (
        ai.ModelConnectionError,
        ModelUnavailable,
        "cannot be reached, or hung up",
        "check its address, and that it is up",
    ),
    (Exception, ModelUnavailable, "failed", _AGAIN),
]


class Redactor:
    """Masks credentials. Providers and proxies quote them in errors, and errors are shown to users."""

    def __init__(self, key: str | None, url: str | None) -> None:
        # Each provider reads its own variables, so every likely one is masked.
        secrets = [value for name, value in os.environ.items() if _SECRET_NAME.search(name)]
        secrets += [
            key or "",
            *(unquote(login).partition(":")[2][:-1] for login in _URL_LOGIN.findall(url or "")),
        ]
        self._secrets = sorted({word for secret in secrets for word in secret.split()}, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "***")
        return _URL_LOGIN.sub("", text)


def explain_failure(error: Exception, model: str, redact: Redactor) -> RoostError:
    if isinstance(cause := refusal(error), Forbidden | ModelRefused):
        return ModelRefused(f"the model {redact(model)} cannot be used: {cause.message}", hint=cause.hint)
    kind, what, hint = next(row[1:] for row in _KINDS if isinstance(error, row[0]))
    detail = " ".join(redact(_detail(error)).split())[:_MAX_DETAIL]
    failure = kind(f"the model {redact(model)} {what}: {detail}", hint=hint)
    if isinstance(failure, ModelUnavailable) and isinstance(error, ai.ModelAPIError):
        failure.retry_after_s = error.retry_after
    return failure


def _detail(error: Exception) -> str:
    if not isinstance(error, ai.ModelHTTPError):
        return str(error) or type(error).__name__
    match error.body:
        case {"error": {"message": message}} | {"message": message} | message:
            return f"HTTP {error.status_code}: {message or 'no details'}"
