"""Names of keys. Models write those of X, of the web and of the keycaps, and both tools take them all."""

import re

from roost.errors import InvalidRequest

# The web's name, X's, and other spellings.
_KEYS = [
    line.split()
    for line in (
        *("Control ctrl", "Shift shift", "Alt alt option", "Meta super cmd command win", "Enter Return"),
        *("Escape Escape esc", "Tab Tab", "Space space", "Backspace BackSpace", "Delete Delete del"),
        *(
            "Insert Insert",
            "Home Home",
            "End End",
            "PageUp Page_Up pgup prior",
            "PageDown Page_Down pgdn next",
        ),
        *(f"Arrow{each} {each}" for each in ("Up", "Down", "Left", "Right")),
        *(f"F{number} F{number}" for number in range(1, 13)),
        *("ContextMenu Menu", "CapsLock Caps_Lock", "PrintScreen Print"),
        *("+ plus", "- minus", "= equal", ", comma", ". period", "/ slash"),
    )
]
_BY_NAME = {name.lower(): (names[0], names[1]) for names in _KEYS for name in names}
MAX_CHORDS = 100


def chords(keys: str) -> list[list[tuple[str, str]]]:
    """`ctrl+a Delete` is two chords. Each key comes as the web names it and as X does."""
    words = keys.split()
    if not 0 < len(words) <= MAX_CHORDS:
        raise InvalidRequest(f"give 1 to {MAX_CHORDS} keys or chords", hint="such as `ctrl+a Delete`")
    return [_chord(word) for word in words]


def _chord(word: str) -> list[tuple[str, str]]:
    names = re.split(r"(?<=[^+])\+(?=.)", word)
    # In `Ctrl+A` the capital is the keycap's, and means no Shift.
    return [_key(name.lower() if len(names) > 1 else name) for name in names]


def _key(name: str) -> tuple[str, str]:
    if known := _BY_NAME.get(name.lower()):
        return known
    if len(name) == 1 and name.isascii() and name.isprintable():
        return name, hex(ord(name))
    raise InvalidRequest(
        f"there is no key {name[:50]!r}",
        hint="use a letter, or a name such as Enter, PageDown, ArrowLeft, F5 or ctrl+a; `type` enters text",
    )
