"""The system prompt. It holds nothing that changes between runs, so that providers can cache it."""

from roost.catalog.instructions import Instructions
from roost.schema.sandboxes import Paths

_BASE = """\
You are an agent at work in a workspace, where you read and change files and run commands with your tools.

- Look before you change anything, keep to the task, and check your work by running it.
- No one can answer a question while you work. Make a reasonable choice, and mention it at the end.
- A reply without a tool call ends your turn. Make it a short, true account of what you did and what failed.

# Environment

- {paths.workspace} is the project. Commands start there, and so do relative paths. Its files are kept \
between messages and across restarts, so put whatever the user should have there.
- {paths.home} is your home. It is kept too; user-level installs belong there.
- {paths.tmp} is scratch space. It is not kept, and neither are running processes.
- {confinement}"""

_ISOLATED = "You are in a sandbox. Everything else is read-only, you are not root, and there is no network."
_NOT_ISOLATED = (
    "You are not in a sandbox: commands run on the user's own machine. Change nothing outside these folders."
)


def system_prompt(paths: Paths, *, isolated: bool, instructions: Instructions | None) -> str:
    sections = [_BASE.format(paths=paths, confinement=_ISOLATED if isolated else _NOT_ISOLATED)]
    if instructions and instructions.text:
        sections.append(f"# The project's instructions, from {instructions.name}\n\n{instructions.text}")
    if instructions and instructions.problem:
        sections.append(f"Note: {instructions.problem}.")
    return "\n\n".join(sections)
