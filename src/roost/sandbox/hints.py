"""Why a command failed, where the reason lies in the sandbox and not in the command's own message."""

import posixpath
import re
import signal
from collections.abc import Iterator

from roost.schema.commands import Ending
from roost.schema.limits import Limits
from roost.schema.sandboxes import Environment

TOO_MANY = "a process or thread could not start; limits.pids is {}"

_INSTALLERS = {"pip": "pip", "uv": "uv", "npm": "`npm -g`"}
_MISSING_MODULE = re.compile(r"ModuleNotFoundError: No module named '(\w+)")
_PYTHON_SCRIPT = re.compile(r"\bpython[\d.]{0,5} +(?:-\w +){0,4}(?:\./)?((?:\w+/)+\w+)\.py\b")
_MISSING_PROGRAM = re.compile(r"([^\s:]{1,80}): (?:command )?not found")
_NO_NETWORK = re.compile(
    "Network is unreachable|ENETUNREACH|EAI_AGAIN|failure in name resolution|not resolve host"
    "|Name or service not known|getaddrinfo ENOTFOUND"
)
_ELSEWHERE = re.compile(r"(?<![\w/.])/(?:home|Users|root|mnt)/[^\s:'\"]{1,200}")


def cause(ending: Ending) -> str | None:
    """Words for a death by a signal that Roost did not send."""
    if ending.signal is None:
        return None
    known = signal.Signals.__members__.get(ending.signal)
    return f"it was ended by {ending.signal}" + (f" ({signal.strsignal(known)})" if known else "")


def for_ending(ending: Ending, command: str, output: str, environment: Environment) -> Iterator[str]:
    """What may help after a command has ended with `output` as its last words."""
    if ending.timed_out:
        yield "raise timeout_s, or run it in the background and wait for it"
    if not ending.exit_code:
        return
    if ending.signal is None and ending.exit_code - 128 in (signal.SIGABRT, signal.SIGKILL, signal.SIGSEGV):
        name = signal.Signals(ending.exit_code - 128).name
        yield f"exit code {ending.exit_code} is how a shell reports that {name} ended a program"
    yield from _imports(command, output)
    if _NO_NETWORK.search(output) and environment.enforced["network"]:
        yield "the only way out is the proxy in $HTTPS_PROXY; a program that ignores it needs network.forward"
    yield from _programs(output, environment)
    yield from _files(output, environment)
    yield from _limits(ending, output, environment.limits)


def _limits(ending: Ending, output: str, limits: Limits) -> Iterator[str]:
    too_large = ending.exit_code == 128 + signal.SIGXFSZ or "File too large" in output
    if too_large and limits.disk_mb:
        yield f"no file may outgrow the quota; limits.disk_mb is {limits.disk_mb}"
    if limits.pids and re.search("fork: .*Resource temporarily unavailable|can't start new thread", output):
        yield TOO_MANY.format(limits.pids)


def _imports(command: str, output: str) -> Iterator[str]:
    missing, script = _MISSING_MODULE.search(output), _PYTHON_SCRIPT.search(command)
    if missing and script and script[1].split("/")[0] == missing[1]:
        yield (
            f"Python looks for imports beside the script, not in the current folder; "
            f"run `python -m {script[1].replace('/', '.')}`"
        )


def _programs(output: str, environment: Environment) -> Iterator[str]:
    missing = _MISSING_PROGRAM.search(output)
    needs_root = re.search(
        r"^sudo: |sudo: command not found|are you root\?|/var/lib/(apt|dpkg)/", output, re.M
    )
    packaging = re.search(r"/(var/lib|etc)/(apt|dpkg)\b|^E: Unable to locate package|^dpkg: ", output, re.M)
    installers = _installers(environment)
    if "/site-packages/" in output and "Read-only file system (os error" in output:
        yield "`uv pip` needs an environment of its own: run `uv venv` first, or use pip"
    elif environment.lasting and re.search(
        r"are you root\?|superuser privilege|/var/lib/.*Permission denied", output
    ):
        yield "that takes root: put sudo before it"
    elif environment.lasting and "E: Unable to locate package" in output:
        yield "run `sudo apt-get update` first; the workspace's network rules must allow the image's mirror"
    elif packaging and environment.has_root and not environment.lasting:
        yield f"/usr and /etc are read-only even for root, so no system package can be added{installers}"
    elif (needs_root or packaging) and environment.image and not environment.has_root:
        yield f"there is no root here without the workspace setting `root`{installers}"
    elif needs_root and environment.enforced["filesystem"] and not environment.has_root:
        yield f"there is no root in this sandbox and the system is read-only{installers}"
    elif missing:
        yield f"{missing[1]} is not on the sandbox's PATH{installers}"


def _installers(environment: Environment) -> str:
    """The end of a hint. An image may have none of them."""
    names = [name for tool, name in _INSTALLERS.items() if environment.toolkit.get(tool)]
    home = environment.paths.home
    return f"; installs by {' or '.join(names)} go into {home}, which is kept" if names else ""


def _files(output: str, environment: Environment) -> Iterator[str]:
    paths, mounts = environment.paths, environment.mounts
    if "Read-only file system" in output or "Device or resource busy" in output:
        fixed = [
            mount for mount in mounts if mount.kind not in ("workspace", "home", "tmp", "system", "root")
        ]
        named = [mount for mount in fixed if posixpath.basename(mount.path) in output]
        for mount in named[:3]:
            yield f"{mount.path} is {mount.description}, " + (
                "which can be emptied but not removed or renamed"
                if mount.writable
                else "and cannot be changed"
            )
        if not named and environment.has_root and not environment.lasting:
            system = ", ".join(mount.path for mount in mounts if mount.kind == "system")
            yield f"even root cannot change or move {system}; new programs can go in /usr/local/bin"
        elif not named:
            yield f"what can be written: {', '.join(environment.writable)}"
    if "No space left on device" in output:
        small = "; ".join(
            f"{mount.path} is {mount.description}" for mount in mounts if mount.kind == "memory"
        )
        yield f"a file system is full ({small or 'the disk'}); `df -h` shows which, and deleting still works"
    if "Permission denied" in output:
        hidden = [
            each.path for each in mounts if each.kind == "hidden" and posixpath.basename(each.path) in output
        ]
        if hidden:
            yield f"{', '.join(hidden)} is hidden by the workspace's settings"
        elif environment.lasting:
            yield f"commands run as uid {environment.user.uid}, and as root with sudo"
        else:
            sudo = ", and root is that user to the host" if environment.has_root else " without sudo"
            yield f"commands run as uid {environment.user.uid}{sudo}; `ls -l` shows owners and modes"
    if "No such file or directory" in output and environment.enforced["filesystem"]:
        known = tuple(mount.path for mount in mounts)
        if stray := next((path for path in _ELSEWHERE.findall(output) if not path.startswith(known)), None):
            yield f"{stray} is not in this sandbox; the workspace is at {paths.workspace}"
