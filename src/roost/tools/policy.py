"""Whether a call may go ahead, has to ask, or is denied.

An allow rule covers only what it can be seen to cover. A stricter rule that the call could be hiding from
makes it ask.
"""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from pydantic import JsonValue

from roost.catalog.names import HARNESS_TOOLS
from roost.catalog.sources import HARNESS, MCP_JSON, ROOST
from roost.guest import globs
from roost.schema.approvals import ApprovalPolicy, Rule, Ruling
from roost.schema.mounts import absolute
from roost.tools import matching

PATH_TOOLS = ("read", "write", "edit", "glob", "grep")

_STRICTNESS = {"allow": 0, "ask": 1, "deny": 2}
_SEARCHING = {"glob": "pattern", "grep": "include"}
"""Each with its argument that may name another folder to start in."""
_WRITING = ("write", "edit")
_DECLARE_COMMANDS = [
    globs.Glob(absolute(each)) for each in (f"{{{ROOST},{HARNESS}}}/{{hooks,actions,tools}}/**", MCP_JSON)
]
_NAMES_A_DECLARATION = re.compile("|".join(map(re.escape, (ROOST, HARNESS, MCP_JSON))), re.IGNORECASE)
_RUN_OTHERS = re.compile(
    r"(ba|da|z|k|c|tc|fi|a)?sh|busybox|eval|source|\.|exec|command|builtin|trap|alias|hash|coproc|env|sudo|doas|su"
    r"|xargs|time|timeout|nohup|nice|ionice|setsid|stdbuf|flock|watch|script|parallel|chrt|taskset|unshare|strace"
)
_FIND_RUNS = {"-exec", "-execdir", "-ok", "-okdir"}


class Judgement(NamedTuple):
    ruling: Ruling
    cause: str


def in_force(policy: ApprovalPolicy, computer: str | None, *, changes: bool) -> ApprovalPolicy:
    """For a call on `computer`, or on none. What was written for a sandbox allows no change on a computer."""
    wary = computer is not None and changes

    def holds(rule: Rule) -> bool:
        if rule.computer is None:
            return not (wary and rule.decision == "allow")
        return computer is not None and fnmatchcase(computer, rule.computer)

    default = "ask" if wary and policy.default == "allow" else policy.default
    return policy.model_copy(update={"default": default, "rules": [*filter(holds, policy.rules)]})


def paths_of(policy: ApprovalPolicy, tool: str, arguments: Mapping[str, JsonValue]) -> list[str]:
    """Those of the call on which the ruling depends, as the call spells them."""
    ruled = any(rule.match for rule in _rules_for(policy, tool))
    if tool not in PATH_TOOLS or not (ruled or (tool in _WRITING and _guards_commands(policy))):
        return []
    path = str(arguments["path"] or ".")
    start = globs.split(str(arguments[_SEARCHING[tool]] or ""))[0] if tool in _SEARCHING else ""
    return [path, start if start.startswith("~/") else posixpath.join(path, start)] if start else [path]


def judge(
    policy: ApprovalPolicy, tool: str, arguments: Mapping[str, JsonValue], paths: Sequence[str] = ()
) -> Judgement:
    """`paths` are where its `paths_of` are and where those lead, all absolute."""
    base, specific = _base(policy, tool), [rule for rule in _rules_for(policy, tool) if rule.match]
    if paths:
        found = [_path(specific, base, path, searching=tool in _SEARCHING) for path in paths]
        if tool in _WRITING and _guards_commands(policy):
            found += [_declaration(policy) for path in paths if _declares_commands(specific, path)]
        return _strictest(found)
    # What was written with paths in mind, such as `*.md`, would fit commands and URLs by chance.
    specific = [rule for rule in specific if not (rule.tool == "*" and rule.decision == "allow")]
    if not specific:
        return base
    if tool == "exec":
        return _command(specific, base, str(arguments["command"]), has_env=bool(arguments.get("env")))
    if tool == "fetch":
        url = str(arguments["url"])
        fitting = (
            rule
            for rule in specific
            if matching.is_url(url, rule.match or "", widely=rule.decision != "allow")
        )
        return _by(fitting) or base
    subject = str(arguments.get("action") or arguments.get("agent") or "")
    return _by(rule for rule in specific if fnmatchcase(subject, rule.match or "")) or base


def _base(policy: ApprovalPolicy, tool: str) -> Judgement:
    """For a call that no `match` fits."""
    general = [rule for rule in _rules_for(policy, tool) if rule.match is None]
    return _by([rule for rule in general if _names(rule, tool)] or general) or Judgement(
        policy.default, f"the workspace's default is {policy.default}"
    )


def _command(rules: list[Rule], base: Judgement, command: str, *, has_env: bool) -> Judgement:
    from roost.tools import shell  # most servers never need the parser

    parsed, strict = shell.parse(command), [rule for rule in rules if rule.decision != "allow"]
    plain = parsed.plain and not has_env
    found = [] if plain and parsed.commands else [base]
    if strict and (has_env or not parsed.understood):
        found.append(Judgement("ask", "the command cannot be judged by the rules"))
    for words, globbed in ((each.words, each.globbed) for each in parsed.commands):
        known = ["\0" if word is None else word for word in words] or [""]
        fitting = [rule for rule in strict if matching.begins_command(known, rule.match or "")]
        allowing = [
            rule
            for rule in rules
            if plain and rule.decision == "allow" and matching.is_command(known, rule.match or "")
        ]
        found.append(_by(fitting + allowing) or base)
        if not fitting and (
            rule := next((each for each in strict if _may_hide(words, globbed, each, bool(allowing))), None)
        ):
            shown = " ".join(known).replace("\0", "…")[:100]
            found.append(Judgement("ask", f"`{shown}` cannot be judged by the rule for `{rule.match}`"))
    return _strictest(found)


def _may_hide(words: list[str | None], globbed: bool, rule: Rule, allowed: bool) -> bool:
    if not words or words[0] is None:
        return bool(words)
    program, (first, *rest) = posixpath.basename(words[0]), matching.words_of(rule.match or "")
    if not allowed and (
        _RUN_OTHERS.fullmatch(program) or (program == "find" and not _FIND_RUNS.isdisjoint(words))
    ):
        return True
    # `git -C . push` and `git $verb` may both be `git push`.
    spread = all(any(word and fnmatchcase(word, each) for word in words[1:]) for each in rest if each != "*")
    return fnmatchcase(program, first) and (globbed or None in words or spread)


def _path(rules: list[Rule], base: Judgement, path: str, *, searching: bool) -> Judgement:
    found = _by(_covering(rules, path)) or base
    for rule in rules if searching and found.ruling == "allow" else ():
        if rule.decision != "allow" and (path == "/" or _glob(rule.match or "").may_match_in(path[1:])):
            return Judgement("ask", f"the search may reach `{rule.match}`, for which there is a rule")
    return found


def _guards_commands(policy: ApprovalPolicy) -> bool:
    return _base(policy, "exec").ruling != "allow" or any(
        rule.match and rule.decision != "allow" for rule in _rules_for(policy, "exec")
    )


def _declares_commands(rules: list[Rule], path: str) -> bool:
    """A rule that names those places has been written with that in mind."""
    naming = [rule for rule in rules if _NAMES_A_DECLARATION.search(rule.match or "")]
    return any(each.matches(path[1:].lower()) for each in _DECLARE_COMMANDS) and not _covering(naming, path)


def _declaration(policy: ApprovalPolicy) -> Judgement:
    ruling: Ruling = "deny" if _base(policy, "exec").ruling == "deny" else "ask"
    return Judgement(ruling, "hooks, actions and MCP servers run commands that the rules for exec do not see")


def _covering(rules: list[Rule], path: str) -> list[Rule]:
    above = [path[1:place] for place, character in enumerate(path + "/") if character == "/" and place]
    return [rule for rule in rules if any(map(_glob(rule.match or "").matches, above))]


@lru_cache(maxsize=1024)
def _glob(pattern: str) -> globs.Glob:
    """One without a slash is for a name anywhere in the workspace."""
    anchored = "/" in pattern or pattern in ("~", ".")
    return globs.Glob(absolute(pattern if anchored else f"**/{pattern}"))


def _rules_for(policy: ApprovalPolicy, tool: str) -> list[Rule]:
    return [
        rule for rule in policy.rules if _names(rule, tool) or fnmatchcase(tool.lower(), rule.tool.lower())
    ]


def _names(rule: Rule, tool: str) -> bool:
    return rule.tool.lower() == tool.lower() or rule.tool == HARNESS_TOOLS.get(tool)


def _by(rules: Iterable[Rule]) -> Judgement | None:
    if (rule := max(rules, key=lambda each: _STRICTNESS[each.decision], default=None)) is None:
        return None
    subject = f"{rule.tool} `{rule.match}`" if rule.match else rule.tool
    return Judgement(rule.decision, f"the workspace's rule for {subject} is {rule.decision}")


def _strictest(judgements: Iterable[Judgement]) -> Judgement:
    return max(judgements, key=lambda each: _STRICTNESS[each.ruling])
