"""Keeping a generated request from naming anything but what the test has set up.

The network namespace is the first guard. This is the second, and covers what is not the network: folders,
programs, container engines. As much of a value is kept as is safe, so that it still tries the validation.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_DROPPED = ("backend", "image", "devices", "desktop")
_JSON_HEADERS = ("roost-runtime", "roost-plugin")


@dataclass(frozen=True)
class Confinement:
    folder: Path
    """The server's one allowed root."""
    address: str
    """Of a server of the test's own."""

    def __call__(self, request):
        headers = {
            name: self._in_json(value) if name.lower() in _JSON_HEADERS else value
            for name, value in request["headers"].items()
        }
        body = {"body": self._value(request["body"])} if "body" in request else {}
        return request | {"headers": headers} | body

    def _in_json(self, text):
        with suppress(ValueError, TypeError, RecursionError):
            return json.dumps(self._value(json.loads(text)))
        return text

    def _value(self, value):
        if isinstance(value, list):
            return [self._value(each) for each in value]
        if isinstance(value, dict):
            return {
                name: self._text(name, each, value) if isinstance(each, str) else self._value(each)
                for name, each in value.items()
                if name not in _DROPPED
            }
        return value

    def _text(self, name, text, beside):
        if name in ("command", "setup"):
            return "true #" + text.replace("\n", "")
        if name == "url":
            return f"http://{self.address}/{text}"
        if name == "to":
            return self.address
        if name == "model" or (name == "default" and text not in ("allow", "ask", "deny")):
            return f"openai-compatible:{text}"
        if name == "provider":
            return "openai-compatible"
        if name == "attach" or (name == "source" and beside.get("type") == "host"):
            folder = self.folder / name / re.sub(r"[/.]", "_", text)
            with suppress(OSError, ValueError):
                folder.mkdir(parents=True)
            return str(folder)
        return text
