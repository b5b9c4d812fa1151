"""`SKILL.md`, in the Agent Skills format. What breaks its rules and is still clear loads, with a warning."""

import posixpath
import re
from dataclasses import dataclass

from roost.catalog import front_matter
from roost.catalog.documents import Broken, load, strict_fault
from roost.catalog.shapes import Report, Shape, folded, line_of

FILE = "SKILL.md"
MAX_DESCRIPTION = 1024
MAX_INSTRUCTIONS = 40_000
"""With a list of files, they still fit in a tool's result."""

_MAX_NAME = 64


@dataclass(frozen=True)
class DeclaredSkill:
    name: str
    description: str
    instructions: str
    listed: bool
    """Otherwise models are not told of it, and activate it only when someone names it."""
    path: str
    """Of its `SKILL.md`."""

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.path)


class _FrontMatter(Shape):
    name: str = ""
    description: str = ""
    disable_model_invocation: bool = False


_KEYS = {folded(name) for name in _FrontMatter.model_fields}


def read_skill(report: Report) -> DeclaredSkill:
    if not (parts := front_matter.split(report.text())):
        raise Broken("it must begin with a name and a description, between lines of ---", 1)
    head, instructions = parts
    if not isinstance(document := load(head) or {}, dict):
        raise Broken("the front matter must be lines of `key: value`", line_of(document))
    if fault := strict_fault(head):
        report.warn(f"other programs may refuse it: {fault.message}", fault)
    # Every program that reads skills has keys of its own, so those that are unknown are no slips.
    front = report.fit(_FrontMatter, {key: value for key, value in document.items() if folded(key) in _KEYS})
    keys = {folded(key): key for key in document}

    if not (description := " ".join(front.description.split())):
        line = line_of(keys.get("description") or document)
        raise Broken("it has no description, by which a model would know when to use it", line)
    if len(description) > MAX_DESCRIPTION:
        report.warn(f"the description is cut after {MAX_DESCRIPTION:,} characters", keys["description"])
    if len(instructions) > MAX_INSTRUCTIONS:
        report.warn(
            f"`activate` gives only its first {MAX_INSTRUCTIONS:,} characters; move some to other files"
        )
        rest = f"[The rest is cut. Read on in {FILE}.]"
        instructions = f"{instructions[:MAX_INSTRUCTIONS]}\n{rest}"
    return DeclaredSkill(
        name=_name(front.name, keys.get("name") or document, report),
        description=description[:MAX_DESCRIPTION],
        instructions=instructions,
        listed=not front.disable_model_invocation,
        path=report.source.path,
    )


def plain_name(name: str) -> str:
    """As skills are named, and fit to name a folder."""
    return re.sub(r"[^\w.-]+", "-", name.lower()).strip(".-")


def _name(given: str, at: object, report: Report) -> str:
    folder = posixpath.basename(posixpath.dirname(report.source.path))
    if not (name := plain_name(given or folder)):
        raise Broken("it needs a name, of letters, digits and hyphens", line_of(at))
    if len(name) > _MAX_NAME:
        raise Broken(f"its name is over {_MAX_NAME} characters", line_of(at))
    if name != given:
        why = "a name is in lower case, with hyphens between its words" if given else "it gives no name"
        report.warn(f"it is called {name}, since {why}", at)
    return name
