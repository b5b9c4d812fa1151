"""The whole screen, its pointer and its keyboard."""

import re
from typing import Literal

import anyio

from roost.desktop.keys import chords
from roost.desktop.prerequisites import Found
from roost.desktop.programs import DISPLAY
from roost.desktop.supervisor import Supervisor
from roost.errors import Unavailable
from roost.sandbox.sandbox import Sandbox
from roost.sandbox.scripts import run_script
from roost.schema.desktop import HEIGHT, WIDTH

Point = tuple[int, int]
Button = Literal["left", "middle", "right"]
Direction = Literal["up", "down", "left", "right"]

_BUTTONS: dict[Button, int] = {"left": 1, "middle": 2, "right": 3}
_WHEELS: dict[Direction, int] = {"up": 4, "down": 5, "left": 6, "right": 7}
_DRAG_STEPS = 10
_KEYSTROKES = re.compile(r"[ -~\t\n]{0,500}")

_AWAIT_A_WINDOW = "for _ in $(seq 100); do xdotool getactivewindow >/dev/null 2>&1 && break; sleep 0.1; done"
# A keyboard has no key for most characters. To lend them one races with the program that reads the key.
_PASTE = """
for each in clipboard primary; do
    printf %s "$TEXT" | xclip -selection $each >/dev/null 2>&1 || exit
    until [ "$(xclip -selection $each -out; echo .)" = "$TEXT." ]; do sleep 0.01; done
done
xdotool key shift+Insert
"""


class Screen:
    def __init__(self, sandbox: Sandbox, supervisor: Supervisor) -> None:
        self._sandbox = sandbox
        self._supervisor = supervisor
        self._seen_browser: object = None

    async def screenshot(self) -> bytes:
        """A PNG, with the pointer."""
        return await self._run("scrot --pointer -", limit=5 * WIDTH * HEIGHT)

    async def move(self, to: Point) -> None:
        await self._run(f"xdotool {_to(to)}")

    async def click(self, at: Point | None, button: Button, count: int) -> None:
        await self._run(f"xdotool {_to(at)} click --repeat {count:d} --delay 50 {_BUTTONS[button]}")

    async def drag(self, start: Point, end: Point, button: Button) -> None:
        """By way of some points between, since programs take a single leap for no drag."""
        (x, y), (end_x, end_y) = start, end
        way = [
            (x + (end_x - x) * step // _DRAG_STEPS, y + (end_y - y) * step // _DRAG_STEPS)
            for step in range(1, _DRAG_STEPS + 1)
        ]
        moves, number = " ".join(f"{_to(each)} sleep 0.02" for each in way), _BUTTONS[button]
        await self._run(f"xdotool {_to(start)} mousedown {number} {moves} mouseup {number}")

    async def scroll(self, at: Point | None, direction: Direction, notches: int) -> None:
        await self._run(f"xdotool {_to(at)} click --repeat {notches:d} --delay 20 {_WHEELS[direction]}")

    async def type(self, text: str) -> None:
        """Short text in ASCII is typed key by key, and any other is pasted. A last newline is Enter."""
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        body = text.removesuffix("\n")
        # xdotool types a newline as Linefeed, which most programs ignore.
        script = 'xdotool type --delay 8 -- "$TEXT"' if _KEYSTROKES.fullmatch(body) else _PASTE
        await self._run(script, TEXT=body if script is _PASTE else body.replace("\n", "\r"))
        if body != text:
            await self.press("Enter")

    async def press(self, keys: str) -> None:
        await self._run(f"xdotool key {' '.join('+'.join(key for _, key in each) for each in chords(keys))}")

    async def _run(self, script: str, *, limit: int = 2**16, **env: str) -> bytes:
        await self._prepare()
        with anyio.CancelScope(shield=True):  # cut short, it could leave a key down, which repeats for ever
            output = await run_script(self._sandbox, script, DISPLAY | env, limit=limit)
        return output  # noqa: RET504 - to mypy, any scope may swallow a cancellation

    async def _prepare(self) -> None:
        """A browser that has just been started is given the time to open its window."""
        await self._supervisor.display()
        try:
            browser = await self._supervisor.browser()
        except Unavailable:  # other programs may be on the screen
            return
        if browser is not self._seen_browser:
            (await Found.programs(self._sandbox)).require_input()
            await run_script(self._sandbox, _AWAIT_A_WINDOW, DISPLAY)
            self._seen_browser = browser


def _to(point: Point | None) -> str:
    return "mousemove {:d} {:d}".format(*point) if point else ""
