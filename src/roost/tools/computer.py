"""The `computer` tool."""

from typing import Literal, Self, assert_never

import anyio
from pydantic import Field, model_validator

from roost.desktop.programs import DISPLAY
from roost.desktop.screen import Button, Direction, Screen
from roost.schema.base import Input
from roost.schema.desktop import HEIGHT, WIDTH
from roost.schema.tools import ToolResult
from roost.tools.desktop import HOLDING, check_arguments, screenshot, synopsis, turn_at
from roost.tools.tool import Context, Tool
from roost.tools.wording import with_notes

_SETTLE_S = 0.3
_TAKES = {
    "screenshot": "",
    "move": "x y",
    "click": "x? y? button? count?",
    "drag": "x y to_x to_y button?",
    "scroll": "direction amount? x? y?",
    "type": "text",
    "keys": "keys",
}


class ComputerArguments(Input):
    action: Literal["screenshot", "move", "click", "drag", "scroll", "type", "keys"]
    x: int | None = Field(None, ge=0, lt=WIDTH, description="Pixels from the left.")
    y: int | None = Field(None, ge=0, lt=HEIGHT, description="Pixels from the top.")
    to_x: int | None = Field(None, ge=0, lt=WIDTH)
    to_y: int | None = Field(None, ge=0, lt=HEIGHT)
    button: Button = "left"
    count: int = Field(1, ge=1, le=3, description="2 is a double click.")
    direction: Direction | None = None
    amount: int = Field(5, ge=1, le=100, description="Notches of the wheel.")
    text: str | None = Field(
        None,
        max_length=30_000,
        pattern=r"^[^\x00]*$",
        description="Any Unicode. A newline at the end presses Enter.",
    )
    keys: str | None = Field(None, max_length=2000, description="Keys or chords in turn: `ctrl+a Delete`.")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        check_arguments(self, self.action, _TAKES)
        if (self.x is None) != (self.y is None):
            raise ValueError("give both x and y, or neither for where the pointer is")
        return self


async def _computer(context: Context, arguments: ComputerArguments) -> ToolResult:
    screen, is_input = context.desktop.screen, arguments.action != "screenshot"
    async with turn_at(context.desktop, is_input=is_input) as notes:
        if is_input:
            await _act(screen, arguments)
            await anyio.sleep(_SETTLE_S)
        image = await screenshot(await screen.screenshot())
    said = f"The screen{' afterwards' * is_input}, {WIDTH}x{HEIGHT} pixels."
    return ToolResult(
        ok=True, text=with_notes([said], notes), data={"width": WIDTH, "height": HEIGHT}, images=[image]
    )


async def _act(screen: Screen, given: ComputerArguments) -> None:
    point = (given.x or 0, given.y or 0)
    at = None if given.x is None else point
    match given.action:
        case "screenshot":
            pass
        case "move":
            await screen.move(point)
        case "click":
            await screen.click(at, given.button, given.count)
        case "drag":
            await screen.drag(point, (given.to_x or 0, given.to_y or 0), given.button)
        case "scroll":
            await screen.scroll(at, given.direction or "down", given.amount)
        case "type":
            await screen.type(given.text or "")
        case "keys":
            await screen.press(given.keys or "")
        case _:
            assert_never(given.action)


COMPUTER = Tool(
    name="computer",
    description=(
        f"See and work the sandbox's screen, {WIDTH}x{HEIGHT} pixels, which a person may be watching. "
        f"Actions: {synopsis(_TAKES)}. Each returns a screenshot. For a web page, `browser` is surer and "
        "cheaper. To open another program, take a screenshot first, then run it in the background with "
        f"DISPLAY={DISPLAY['DISPLAY']}. Text that is long or not ASCII is pasted, and replaces the "
        f"clipboard. {HOLDING}"
    ),
    arguments=ComputerArguments,
    execute=_computer,
)
