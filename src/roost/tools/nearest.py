"""Why an edit's text was not found, as well as can be told."""

import re
from difflib import SequenceMatcher, get_close_matches
from heapq import nlargest

from roost.tools.wording import numbered

_MAX_COMPARED = 200
_MAX_CANDIDATES = 200
_NUMBERED = re.compile(r"^ *\d+\t", re.MULTILINE)


def explain_miss(text: str, old: str) -> str:
    """A hint for someone who looked for `old` in `text`."""
    if (bare := _NUMBERED.sub("", old)) != old and bare in text:
        return "leave out the line numbers that read shows; they are not part of the file"
    lines, wanted = text.split("\n"), old.strip("\n").split("\n")
    if (start := _likeliest_start(lines, wanted)) is None:
        return "nothing like it is there; read the file again, since it may have changed"
    found = lines[start : start + len(wanted)]
    if "".join(old.split()) in "".join("".join(found).split()):
        advice = "these lines differ from it only in whitespace, which must match too"
    else:
        advice = "the nearest lines are these; copy from them exactly"
    # Of a long passage, the part worth showing is where it first differs.
    same = next(
        (index for index, pair in enumerate(zip(wanted, found, strict=False)) if pair[0] not in pair[1]), 0
    )
    first = max(same - 3, 0)
    return "\n".join([f"{advice}:", *numbered(found[first:], start + first + 1)])


def _likeliest_start(lines: list[str], wanted: list[str]) -> int | None:
    """Where `wanted` would begin, going by its longest line, which is the least likely to be everywhere."""
    place, anchor = max(enumerate(map(_gist, wanted)), key=lambda each: len(each[1]))
    gists = [_gist(line) for line in lines]
    words = re.findall(r"\w+", anchor)[:8]
    # Comparing closely is slow, so only the lines that share most words with it get that far.
    candidates = nlargest(
        _MAX_CANDIDATES, dict.fromkeys(gists), key=lambda gist: sum(w in gist for w in words)
    )
    close = [gist for gist in candidates if anchor and anchor in gist] or get_close_matches(
        anchor, candidates, 3, 0.5
    )
    starts = [max(number - place, 0) for number, gist in enumerate(gists) if gist and gist in close]

    def likeness(start: int) -> float:
        pairs = zip(map(_gist, wanted[:10]), gists[start : start + 10], strict=False)
        return sum(SequenceMatcher(None, *pair).quick_ratio() for pair in pairs)

    return max(starts[:_MAX_CANDIDATES], key=likeness, default=None)


def _gist(line: str) -> str:
    return " ".join(line[: 2 * _MAX_COMPARED].split())[:_MAX_COMPARED]
