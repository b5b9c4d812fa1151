"""What the commands that take files back share: asking before deletions, and telling what was done."""

import re
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from roost.cli import terminal
from roost.errors import Conflict
from roost.schema.snapshots import ChangeKind, Difference, Restored, Skipped

_LISTED = 20
_COLOURS = {"added": "green", "modified": "yellow", "deleted": "red"}
_FLAGS = {
    "force": "--force",
    "skip_conflicts": "--skip-conflicts",
    "dry_run": "--dry-run",
    "allow_deletions": "--yes",
}
_WHY_SKIPPED = {
    "special": "it is a socket, a pipe or a device",
    "unreadable": "it cannot be read",
    "too_deep": "it lies too deep",
    "hidden": "the settings hide it",
    "mount": "it is a mount",
    "covered": "a mount covers the workspace's own files there",
    "postponed": "it is large and kept changing, so this has an older version",
}


@contextmanager
def in_flags() -> Iterator[None]:
    """The server's hints name the API's fields."""
    try:
        yield
    except Conflict as error:
        if error.hint:
            error.hint = re.sub(r"\w+", lambda word: _FLAGS.get(word[0], word[0]), error.hint)
        raise


def agree_to_deletions(folder: str, rehearse: Callable[[], Restored]) -> bool:
    """Whether there are any in the attached `folder`. Exits unless the user agrees; a script has not."""
    planned = rehearse()
    if not planned.deleted:
        return False
    _list([each for each in planned.files if each.change == "deleted"], planned.deleted, sys.stderr)
    loss = f"{terminal.counted(planned.deleted, 'file')} from {folder}"
    if not (sys.stdin and sys.stdin.isatty()):
        raise Conflict(f"this would delete {loss}, so nothing was changed", hint="--yes goes ahead")
    terminal.confirm(f"Delete {loss}? A safety snapshot is taken first.", yes=False)
    return True


def report(workspace: str, result: Restored, what: str, *, dry_run: bool, json: bool) -> None:
    if json:
        terminal.print_model(result)
        return
    for path in result.spared:
        terminal.note(f"{path} differs too, and is left as it is")
    counts = {"added": result.added, "modified": result.modified, "deleted": result.deleted}
    _list(result.files if dry_run else result.files[:_LISTED], sum(counts.values()), sys.stdout)
    tally = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count) or "no file changed"
    tally += ", and the system rolled back" * result.system
    print(terminal.one_line(f"{what}: {tally}" + " (a dry run: nothing was changed)" * dry_run))
    if safety := result.safety_snapshot_id:
        back = shlex.join(["roost", "snapshot", "restore", workspace, safety])
        print(terminal.one_line(f"the safety snapshot is {safety}; to go back: {back}"))


def note_skips(skipped: Iterable[Skipped]) -> None:
    for each in skipped:
        terminal.note(skip_line(each))


def skip_line(skipped: Skipped) -> str:
    return f"skipped {skipped.path}: {_WHY_SKIPPED[skipped.reason]}"


def line(difference: Difference, stream: TextIO) -> str:
    path = difference.path + "/" * (difference.type == "directory")
    return f"{_word(difference.change, stream)}  {terminal.one_line(path)}"


def _word(change: ChangeKind, stream: TextIO) -> str:
    return terminal.styled(f"{change:<8}", stream, fg=_COLOURS[change])


def _list(files: Sequence[Difference], total: int, stream: TextIO) -> None:
    for each in files:
        print(line(each, stream), file=stream)
    if total > len(files):
        print(f"and {total - len(files):,} more", file=stream)
