"""Roost's parts of the system prompt. None changes from run to run, so that providers can cache it."""

from roost.schema.limits import stated
from roost.schema.sandboxes import Environment, MountInfo
from roost.schema.sessions import Scope
from roost.schema.workspaces import Workspace

BASE = """\
You are an agent at work in a workspace, where you read and change files and run commands with your tools.

- Look before you change anything, keep to the task, and check your work by running it.
- No one can answer a question while you work. Make a reasonable choice, and mention it at the end.
- A reply without a tool call ends your turn. Say in it, briefly, what you did and what failed."""

_LIFETIMES: dict[Scope, str] = {
    "shared": "Its files are kept between messages and across restarts, so put whatever the user should "
    "have there.",
    "session": "It is this conversation's private copy: its files are kept between messages and across "
    "restarts, and deleted with the conversation.",
    "run": "It is a fresh copy for each message: whatever you change is deleted when your turn ends, and "
    "what you changed in earlier turns is gone.",
}


def describe(environment: Environment, workspace: Workspace, scope: Scope) -> str:
    facts = [*_places(environment, workspace, scope), *_rules(environment)]
    return "# Environment\n\n" + "\n".join(f"- {fact}" for fact in facts)


def _places(environment: Environment, workspace: Workspace, scope: Scope) -> list[str]:
    paths = environment.paths
    special = [
        mount
        for mount in environment.mounts
        if mount.kind not in ("workspace", "home", "tmp", "system")
        and not (mount.kind == "git" and "/modules/" in mount.path)  # submodules can run to hundreds
    ]
    facts = [
        f"{paths.workspace} is the project. Commands and relative paths start there. {_LIFETIMES[scope]}",
        f"{paths.home} is your home. It lives as long as the project; user-level installs belong there.",
        f"{paths.tmp} is scratch space. It is not kept, and neither are running processes.",
        *map(_describe, special),
    ]
    if workspace.expires_at:
        facts.append(f"The whole workspace is deleted at {workspace.expires_at:%Y-%m-%d %H:%M} UTC.")
    if globs := workspace.settings.artifacts:
        facts.append(f"Files that match {', '.join(globs)} are handed to the user, and outlive the rest.")
    return facts


def _rules(environment: Environment) -> list[str]:
    facts = []
    if environment.lasting:
        facts.append(
            "You are in a container. sudo works, and so does the image's package manager, such as "
            "`sudo apt-get install`. What you install lasts as long as the project."
        )
    elif environment.has_root:
        facts.append("You are in a sandbox. sudo works, but /usr and /etc are read-only, so apt does not.")
    elif environment.enforced["filesystem"]:
        facts.append("You are in a sandbox. Everything else is read-only, and there is no sudo.")
    else:
        facts.append("There is no sandbox: commands run on the user's own machine. Change nothing elsewhere.")
    if environment.enforced["network"]:
        facts.append(
            "The network is reached only through the proxy that the usual variables name, under the "
            "workspace's rules. A refusal says why, and you cannot change the rules."
        )
    if limits := stated(environment.limits):
        facts.append(f"Limits: {', '.join(f'{name} {value}' for name, value in limits.items())}.")
    return facts


def _describe(mount: MountInfo) -> str:
    rule = "read-only" if not mount.writable else "writable, kept" if mount.kept else "writable, not kept"
    return f"{mount.path} is {mount.description} ({rule})."
