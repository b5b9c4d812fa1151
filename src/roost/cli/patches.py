"""Differences as a patch in git's form, which alone can carry modes, symlinks and empty files.

What it cannot carry becomes a line that starts with `#`, which both `git apply` and `patch` pass over.
"""

import re
import stat
import sys
from collections.abc import Iterator

from roost.cli import terminal
from roost.schema.snapshots import Difference

_NO_BLOB, _EMPTY_BLOB = "0000000", "e69de29"


def show(difference: Difference, *, for_people: bool = False) -> bool:
    """Print it, and say whether the patch holds all of it. A pipe gets exact bytes unless `for_people`."""
    for_people = for_people or sys.stdout.isatty()
    gap = _gap(difference)
    remark = f"# {terminal.one_line(difference.path)} was {difference.change}: {gap}\n" if gap else ""
    text = "".join(f"{line}\n" for line in _header(difference)) + (
        "" if _is_another_kind(difference) else difference.patch or ""
    )
    if difference.recoded and gap and not for_people:
        text = ""  # or the whole patch would be refused
    if for_people:
        print(terminal.styled(remark, sys.stdout, fg="yellow"), *_for_people(text), sep="", end="")
    else:
        sys.stdout.buffer.write((remark + text).encode())
    return gap is None


def _gap(difference: Difference) -> str | None:
    old, new = difference.old_mode, difference.new_mode
    if _is_another_kind(difference):
        return f"the {difference.old_type} is now a {difference.type}"
    if difference.type == "directory":
        return "an empty folder" if old is None or new is None else f"a folder, mode {old:03o} to {new:03o}"
    if difference.patch is None:
        return "it is binary or too large to compare"
    return (
        "its text or its name is not UTF-8, which a patch cannot carry"
        if difference.recoded and difference.patch
        else None
    )


def _header(difference: Difference) -> Iterator[str]:
    if difference.type == "directory" or _is_another_kind(difference):
        return
    if difference.patch is None and not _mode_changed(difference):
        return
    old, new = (_git_mode(difference, mode) for mode in (difference.old_mode, difference.new_mode))
    yield f"diff --git {_quoted(f'a/{difference.path}')} {_quoted(f'b/{difference.path}')}"
    if not (old and new):
        yield f"deleted file mode {old}" if old else f"new file mode {new}"
        if not difference.patch:
            yield f"index {_EMPTY_BLOB}..{_NO_BLOB}" if old else f"index {_NO_BLOB}..{_EMPTY_BLOB}"
    elif old != new or difference.type == "symlink":  # unless it is told, `patch` refuses to touch a symlink
        yield from (f"old mode {old}", f"new mode {new}")


def _mode_changed(difference: Difference) -> bool:
    return difference.change == "modified" and difference.old_mode != difference.new_mode


def _is_another_kind(difference: Difference) -> bool:
    return difference.old_type not in (None, difference.type)


def _git_mode(difference: Difference, mode: int | None) -> str | None:
    if mode is None:
        return None
    return f"{stat.S_IFLNK if difference.type == 'symlink' else stat.S_IFREG | mode:o}"


def _quoted(name: str) -> str:
    if not re.search(r'[\x00-\x20"]', name):
        return name
    return '"' + re.sub(r'[\x00-\x1f"\\]', lambda found: f"\\{ord(found[0]):03o}", name) + '"'


def _for_people(text: str) -> Iterator[str]:
    head, mark, hunks = text.partition("\n@@")
    for line in head.split("\n"):
        if line:
            yield terminal.styled(terminal.one_line(line), sys.stdout, bold=True) + "\n"
    lines = (mark + hunks).split("\n")[1:-1]
    # Where every line ends in CRLF that is no news. Where only some do, it may be the whole change.
    all_crlf = hunks.count("\r\n") >= sum(line[0] in "+- " for line in lines) - hunks.count("\n\\")
    for line in lines:
        shown = terminal.harmless(line.removesuffix("\r") if all_crlf else line)
        yield terminal.styled(shown, sys.stdout, fg=terminal.DIFF_COLOURS.get(line[0])) + "\n"
