"""What a model is told of skills before it activates one."""

from collections.abc import Sequence
from xml.sax.saxutils import escape

from roost.catalog.skills import MAX_DESCRIPTION
from roost.masking import mask
from roost.schema.catalog import SkillInfo

MAX_LISTING = 24_000

_LENGTHS = (MAX_DESCRIPTION, 400, 200, 100, 50)
"""Ever shorter descriptions. To name every skill matters more than to describe some at length."""
_ADVICE = (
    "Skills are instructions for particular tasks. When one fits your task, call `activate` with its name "
    "before you begin, and follow what it returns."
)


def listing(skills: Sequence[SkillInfo]) -> str:
    """Empty if there is nothing to list."""
    if not (listed := [mask(each) for each in skills if each.listed]):
        return ""
    for length in _LENGTHS:
        rows = [_row(each, length) for each in listed]
        if (size := sum(map(len, rows))) <= MAX_LISTING:
            break
    while size > MAX_LISTING:
        size -= len(rows.pop())
    unlisted = len(listed) - len(rows)
    more = f"\n{unlisted} more are not listed, and can be activated by name." if unlisted else ""
    return f"{_ADVICE}\n\n<available_skills>\n{''.join(rows)}</available_skills>{more}"


def _row(skill: SkillInfo, length: int) -> str:
    description = escape(skill.description[:length]) + "…" * (len(skill.description) > length)
    return f"<skill><name>{skill.name}</name><description>{description}</description></skill>\n"
