"""The tools that every workspace has, and those of one with a desktop."""

from roost.tools.browser import BROWSER
from roost.tools.computer import COMPUTER
from roost.tools.edit import EDIT
from roost.tools.exec import EXEC
from roost.tools.fetch import FETCH
from roost.tools.glob import GLOB
from roost.tools.grep import GREP
from roost.tools.process import PROCESS
from roost.tools.read import READ
from roost.tools.tool import AnyTool
from roost.tools.write import WRITE

BUILTIN: list[AnyTool] = [EXEC, READ, WRITE, EDIT, GLOB, GREP, PROCESS, FETCH]
DESKTOP: list[AnyTool] = [BROWSER, COMPUTER]
