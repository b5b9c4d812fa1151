"""The sandbox's `sudo`: no password. It holds no privilege; see `root` and `superuser`."""

from __future__ import annotations

import os
import pwd
import sys

from . import lean, root

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .lean import Json

_USAGE = "usage: sudo [-EHinSs] [-u user|root] [-D folder] [--preserve-env=NAMES] [NAME=value] command"
_LONG = {
    "user": "u",
    "group": "g",
    "chdir": "D",
    "prompt": "p",
    "preserve-env": "E",
    "set-home": "H",
    "login": "i",
    "shell": "s",
    "non-interactive": "n",
    "stdin": "S",
    "askpass": "A",
    "list": "l",
    "reset-timestamp": "k",
    "remove-timestamp": "K",
    "validate": "v",
    "help": "h",
    "version": "V",
}
_WITH_VALUE = "ugDp"
_NEED_NO_COMMAND = "kKv"
_ANSWERS = {"h": _USAGE, "V": "Sudo for Roost's sandboxes", "l": "    (ALL : ALL) NOPASSWD: ALL"}
_KEPT_ANYWHERE = ("LANGUAGE", "TZ", "DISPLAY", "COLORTERM", "LS_COLORS", "PS1", "PS2")


class _Request:
    def __init__(self, words: list[str]) -> None:
        self.options: dict[str, str] = {}
        self.preserved: list[str] = []
        self.assigned: dict[str, str] = {}
        self.command = words
        while words:
            name, equals, value = words[0].partition("=")
            if words[0] == "--":
                del words[0]
                break
            if name.startswith("-") and name != "-":
                self._take_option(words.pop(0))
            elif equals and name.isidentifier():
                self.assigned[name] = value
                del words[0]
            else:
                break

    def _take_option(self, word: str) -> None:
        name, _, value = word[2:].partition("=")
        if not word.startswith("--"):
            letters = word[1:]
        elif name == "preserve-env" and value:
            self.preserved += value.split(",")
            return
        else:
            letters = _LONG.get(name, "?") + value
        for after, letter in enumerate(letters, 1):
            if letter not in _LONG.values():
                sys.exit(f"sudo: {word} is not an option here\n{_USAGE}")
            if letter not in _WITH_VALUE:
                self.options[letter] = ""
                continue
            if not (letters[after:] or self.command):
                sys.exit(f"sudo: {word} needs a value")
            self.options[letter] = letters[after:] or self.command.pop(0)
            return

    def has(self, letters: str) -> bool:
        return any(letter in self.options for letter in letters)


def main(metadata: str) -> None:
    try:
        with open(f"{metadata}/sudo.json", "rb") as file:
            policy = lean.decode(file.read())
    except FileNotFoundError:
        sys.exit("sudo: this sandbox has no root; that takes the workspace setting `root`")
    request = _Request(sys.argv[1:])
    for letter, answer in _ANSWERS.items():
        if request.has(letter):
            sys.stdout.write(answer + "\n")
            return
    if not (request.command or request.has("is")):
        sys.exit(0 if request.has(_NEED_NO_COMMAND) else _USAGE)

    account = _account(request.options.get("u", "root"))
    if request.options.get("g", account.pw_name) not in (account.pw_name, f"#{account.pw_gid}"):
        sys.exit(f"sudo: the only group of {account.pw_name} is {account.pw_name}")
    env = _variables(request, account, policy)
    folder = request.options.get("D", account.pw_dir if request.has("i") else None)
    if policy.get("real"):
        from . import superuser

        superuser.run((account.pw_name, account.pw_uid, account.pw_gid), folder, _argv(request, env), env)
    try:
        root.act_as(metadata, account.pw_uid, account.pw_gid)
        if folder:
            os.chdir(folder)
    except OSError as error:
        sys.exit(f"sudo: cannot run as {account.pw_name}: {error}")
    root.execute(_argv(request, env), env)


def _account(name: str) -> pwd.struct_passwd:
    for account in pwd.getpwall():
        if name in (account.pw_name, f"#{account.pw_uid}"):
            return account
    sys.exit(f"sudo: unknown user {name}; /etc/passwd lists those that there are")


def _variables(request: _Request, account: pwd.struct_passwd, policy: Json) -> dict[str, str]:
    env = root.variables()
    if not request.has("E"):
        kept = {*policy["kept"], *_KEPT_ANYWHERE, *request.preserved}
        env = {name: value for name, value in env.items() if name in kept or name.startswith("LC_")}
    its = {"HOME": account.pw_dir, "USER": account.pw_name, "LOGNAME": account.pw_name}
    if (request.has("E") or "HOME" in request.preserved) and not request.has("Hi"):
        del its["HOME"]
    caller = {
        "SUDO_USER": pwd.getpwuid(os.getuid()).pw_name,
        "SUDO_UID": str(os.getuid()),
        "SUDO_GID": str(os.getgid()),
        "SUDO_COMMAND": " ".join(request.command)[:4096],
    }
    defaults = policy["root"] if account.pw_uid == 0 else {}
    return {**defaults, **env, **its, **caller, **request.assigned}


def _argv(request: _Request, env: dict[str, str]) -> list[str]:
    if not request.has("is"):
        return request.command
    shell = [env.get("SHELL", "/bin/sh"), *["-l"] * request.has("i")]
    return [*shell, "-c", " ".join(map(_escaped, request.command))] if request.command else shell


def _escaped(word: str) -> str:
    """For the shell, which under any sudo still gets to expand variables."""
    plain = (each if each.isalnum() or each in "_-$" else f"\\{each}" for each in word)
    return "".join(plain).replace("\\\n", "'\n'") or "''"
