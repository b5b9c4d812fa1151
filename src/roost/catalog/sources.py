"""Fetching the declared files from a guest, which may lie about them."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import Field

from roost.sandbox.sandbox import Sandbox
from roost.sandbox.text import decode_text
from roost.schema.base import Model

ROOST, HARNESS, MCP_JSON = ".roost", ".openharness", ".mcp.json"
MAX_BYTES = 2**20
"""A file is decoded whole or not at all: bytes cut inside a character can pass for another encoding."""
MAX_ENTRIES = 100
"""Of one kind, in one root."""
MAX_NAMED = 32
SKILL_FOLDERS = tuple(f"{root}/skills" for root in (ROOST, HARNESS, ".agents", ".claude"))
"""Of two skills with one name, the earlier is taken."""

_MAX_FILES = 1500
_MAX_TOTAL = 6 * 2**20
_LIMITS = {"size": MAX_BYTES, "entries": MAX_ENTRIES, "files": _MAX_FILES, "total": _MAX_TOTAL}


def _yaml(*stems: str) -> dict[str, None]:
    return {f"{stem}.{suffix}": None for stem in stems for suffix in ("yaml", "yml")}


_ROOT = {
    **_yaml("settings", "prompts"),
    "agents": {"*.md": None, "*.markdown": None},
    "models": _yaml("*"),
    "actions": {"*": _yaml("action")},
    "hooks": _yaml("*"),
    "memory": {"memory.md": None},
    "tools": _yaml("settings"),
}
_LAYOUT = {"agents.md": None, MCP_JSON: None, ROOST: _ROOT, HARNESS: _ROOT}
_SKILLS = {"*": {"skill.md": None}}
_SKILL_LAYOUT = {folder.partition("/")[0]: {"skills": _SKILLS} for folder in SKILL_FOLDERS}


@dataclass(frozen=True)
class Source:
    path: str
    data: bytes = b""
    problem: str | None = None
    """Why there is no `data`."""

    @property
    def foreign(self) -> bool:
        """Whether it was written for Open Agent Harness."""
        return self.path.lower().startswith(f"{HARNESS}/")

    def text(self) -> str:
        """Raises ValueError with the reason why there is none."""
        if self.problem:
            raise ValueError(self.problem)
        text = decode_text(self.data).replace("\r\n", "\n").replace("\r", "\n")
        if "\0" in text:
            raise ValueError("it is not text")
        return text.lstrip("\ufeff").removesuffix("\x1a")


class _Announced(Model):
    path: str = Field(max_length=5000)
    size: int = Field(ge=0, le=MAX_BYTES)
    problem: str | None = Field(max_length=1000)


class _Gathered(Model):
    fingerprint: str | None = Field(max_length=100)
    unchanged: bool


async def gather(
    sandbox: Sandbox, named: Sequence[str], known: str | None
) -> tuple[str | None, list[Source] | None]:
    """The files' fingerprint, if it can be relied on, and the files, unless that is the `known` one.

    `named` are further files, and further folders of skills, which end in `/`.
    """
    files, folders = ([path for path in named if path.endswith("/") == kind] for kind in (False, True))
    # Skills come last, so that many or large ones never crowd out an agent or a hook.
    layouts = [("", _LAYOUT), ("", _SKILL_LAYOUT), *((posixpath.dirname(each), _SKILLS) for each in folders)]
    sources: list[Source] = []
    room = _MAX_TOTAL
    with sandbox.link.open(
        "declarations.gather", layouts=layouts, named=files, known=known, limits=_LIMITS
    ) as channel:
        while file := await channel.next_message(_Announced):
            data = bytearray()
            while len(data) < file.size and (chunk := await channel.receive()):
                data += chunk
            room -= len(data)
            if len(data) != file.size or room < 0 or len(sources) == _MAX_FILES:
                raise channel.broken("sent other files than were asked for")
            sources.append(Source(file.path, bytes(data), file.problem))
        gathered = await channel.result(_Gathered)
    return gathered.fingerprint, None if gathered.unchanged else sources
