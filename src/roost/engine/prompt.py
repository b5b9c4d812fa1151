"""The system prompt. It holds nothing that changes from run to run, so that providers can cache it."""

from roost.catalog.instructions import Instructions
from roost.schema.sandboxes import Environment, MountInfo

_MANNER = """\
You are an agent at work in a workspace, where you read and change files and run commands with your tools.

- Look before you change anything, keep to the task, and check your work by running it.
- No one can answer a question while you work. Make a reasonable choice, and mention it at the end.
- A reply without a tool call ends your turn. Say in it, briefly, what you did and what failed."""


def system_prompt(environment: Environment, instructions: Instructions | None) -> str:
    sections = [_MANNER, "# Environment", "\n".join(f"- {fact}" for fact in _facts(environment))]
    if instructions and instructions.text:
        sections.append(f"# The project's instructions, from {instructions.name}\n\n{instructions.text}")
    if instructions and instructions.problem:
        sections.append(f"Note: {instructions.problem}.")
    return "\n\n".join(sections)


def _facts(environment: Environment) -> list[str]:
    paths = environment.paths
    special = [
        mount for mount in environment.mounts if mount.kind not in ("workspace", "home", "tmp", "system")
    ]
    facts = [
        f"{paths.workspace} is the project. Commands and relative paths start there. Its files are kept "
        "between messages and across restarts, so put whatever the user should have there.",
        f"{paths.home} is your home. It is kept too; user-level installs belong there.",
        f"{paths.tmp} is scratch space. It is not kept, and neither are running processes.",
        *map(_describe, special),
    ]
    if environment.enforced["filesystem"]:
        facts.append("You are in a sandbox. Everything else is read-only, and there is no sudo.")
    else:
        facts.append("There is no sandbox: commands run on the user's own machine. Change nothing elsewhere.")
    if environment.enforced["network"]:
        facts.append(
            "The network is reached only through the proxy that the usual variables name, under the "
            "workspace's rules. A refusal says why, and you cannot change the rules."
        )
    if limits := environment.limits.given:
        facts.append(f"Limits: {', '.join(f'{name} {value}' for name, value in limits.items())}.")
    return facts


def _describe(mount: MountInfo) -> str:
    rule = "read-only" if not mount.writable else "writable, kept" if mount.kept else "writable, not kept"
    return f"{mount.path} is {mount.description} ({rule})."
