"""`${...}` in a server's definition, in the spellings that other MCP clients have taught people."""

import re
from collections.abc import Callable, Mapping

from pydantic import ValidationError

from roost.errors import InvalidRequest
from roost.schema.base import explain
from roost.schema.mcp_servers import McpServerDefinition

_VARIABLE = re.compile(
    r"\$\{(?:(?P<kind>env[.:]|secrets\.)(?P<key>[\w.-]+)|(?P<bare>\w+))(?::-(?P<default>[^}]*))?\}"
)
_SECRET = "secrets."
_MAX_FILLED = 2**19


def secrets_in(definition: McpServerDefinition) -> list[str]:
    texts = [definition.command, definition.cwd, definition.url, *definition.args]
    texts += [*definition.env.values(), *definition.headers.values()]
    found = (each for text in texts for each in _VARIABLE.finditer(text or ""))
    return sorted({each["key"] for each in found if each["kind"] == _SECRET})


def takes_from_the_workspace(text: str) -> bool:
    return any(each["kind"] != _SECRET for each in _VARIABLE.finditer(text))


def filled(
    definition: McpServerDefinition, env: Mapping[str, str], secret: Callable[[str], str] | None
) -> McpServerDefinition:
    """Without `secret`, as for a workspace's own files, `${secrets.NAME}` only names a variable."""
    room = _MAX_FILLED

    def fill(text: str, *, for_a_shell: bool = False) -> str:
        def value(found: re.Match[str]) -> str:
            nonlocal room
            name = found["key"] or found["bare"]
            given = secret(name) if secret and found["kind"] == _SECRET else env.get(name)
            if found["default"] is not None:
                given = given or found["default"]
            if given is None and found["bare"] and for_a_shell:
                return found[0]
            if given is None:
                raise InvalidRequest(f"the workspace's env setting has no {name}")
            if (room := room - len(given)) < 0:
                raise InvalidRequest("its variables are too long together")
            return given

        return _VARIABLE.sub(value, text)

    changed = {
        "command": definition.command and fill(definition.command, for_a_shell=True),
        "args": [fill(each, for_a_shell=True) for each in definition.args],
        "env": {name: fill(text) for name, text in definition.env.items()},
        "cwd": definition.cwd and fill(definition.cwd),
        "headers": {name: fill(text).strip() for name, text in definition.headers.items()},
    }
    url = definition.url and fill(definition.url).strip()
    if url is not None and not re.fullmatch(r"(?i)https?://\S+", url):  # it is never quoted, for its secrets
        raise InvalidRequest("with its variables filled in, url is not an http or https URL")
    try:
        return McpServerDefinition.model_validate(dict(definition) | changed | {"url": url})
    except ValidationError as error:
        raise InvalidRequest(f"with its variables filled in, {explain(error.errors())}") from None
