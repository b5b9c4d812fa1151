"""Whether a call may go ahead, has to ask, or is denied.

An allow rule covers only what it can be seen to cover. A stricter rule that the call could be hiding from
makes it ask.
"""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import urlsplit

from pydantic import JsonValue

from roost.guest import globs
from roost.schema.approvals import ApprovalPolicy, Rule, Ruling
from roost.schema.mounts import absolute

PATH_TOOLS = ("read", "write", "edit", "glob", "grep")

_STRICTNESS = {"allow": 0, "ask": 1, "deny": 2}
_SEARCHING = ("glob", "grep")
_RUN_OTHERS = re.compile(
    r"(ba|da|z|k|c|tc|fi|a)?sh|busybox|eval|source|\.|exec|command|builtin|trap|alias|hash|coproc|env|sudo|doas|su"
    r"|xargs|time|timeout|nohup|nice|ionice|setsid|stdbuf|flock|watch|script|parallel|chrt|taskset|unshare|strace"
)
_FIND_RUNS = {"-exec", "-execdir", "-ok", "-okdir"}


class Judgement(NamedTuple):
    ruling: Ruling
    cause: str


def needs_paths(policy: ApprovalPolicy, tool: str) -> bool:
    return tool in PATH_TOOLS and any(rule.match and _is_for(rule, tool) for rule in policy.rules)


def judge(
    policy: ApprovalPolicy, tool: str, arguments: Mapping[str, JsonValue], paths: Sequence[str] = ()
) -> Judgement:
    """For a tool that `needs_paths`, `paths` are where its path is and where that leads, both absolute."""
    rules = [rule for rule in policy.rules if _is_for(rule, tool)]
    general = [rule for rule in rules if rule.match is None]
    base = _by([rule for rule in general if rule.tool.lower() == tool.lower()] or general) or Judgement(
        policy.default, f"the workspace's default is {policy.default}"
    )
    if not (specific := [rule for rule in rules if rule.match]):
        return base
    if tool == "exec":
        return _command(specific, base, str(arguments["command"]), has_env=bool(arguments.get("env")))
    if tool in PATH_TOOLS:
        return _strictest(_path(specific, base, path, searching=tool in _SEARCHING) for path in paths)
    subject = (
        _url(str(arguments["url"]))
        if tool == "fetch"
        else str(arguments.get("action") or arguments.get("agent") or "")
    )
    return _by(rule for rule in specific if fnmatchcase(subject, rule.match or "")) or base


def _command(rules: list[Rule], base: Judgement, command: str, *, has_env: bool) -> Judgement:
    from roost.tools import shell  # most servers never need the parser

    parsed, strict = shell.parse(command), [rule for rule in rules if rule.decision != "allow"]
    plain = parsed.plain and not has_env
    found = [] if plain and parsed.commands else [base]
    if strict and (has_env or not parsed.understood):
        found.append(Judgement("ask", "the command cannot be judged by the rules"))
    for words, globbed in ((each.words, each.globbed) for each in parsed.commands):
        known = ["\0" if word is None else word for word in words]
        line, bare = " ".join(known), " ".join([posixpath.basename(known[0]), *known[1:]]) if known else ""
        fitting = [rule for rule in strict if any(_begins(each, rule) for each in (line, bare))]
        allowing = [rule for rule in rules if plain and rule.decision == "allow" and _is(line, rule)]
        found.append(_by(fitting + allowing) or base)
        if not fitting and (
            rule := next((each for each in strict if _may_hide(words, globbed, each, bool(allowing))), None)
        ):
            shown = line.replace("\0", "…")[:100]
            found.append(Judgement("ask", f"`{shown}` cannot be judged by the rule for `{rule.match}`"))
    return _strictest(found)


def _is(line: str, rule: Rule) -> bool:
    pattern = " ".join((rule.match or "").split())
    return fnmatchcase(line, pattern) or fnmatchcase(line, pattern.removesuffix(" *"))


def _begins(line: str, rule: Rule) -> bool:
    return _is(line, rule) or fnmatchcase(line, " ".join((rule.match or "").split()) + " *")


def _may_hide(words: list[str | None], globbed: bool, rule: Rule, allowed: bool) -> bool:
    if not words or words[0] is None:
        return bool(words)
    program, (first, *rest) = posixpath.basename(words[0]), (rule.match or "").split()
    if not allowed and (
        _RUN_OTHERS.fullmatch(program) or (program == "find" and not _FIND_RUNS.isdisjoint(words))
    ):
        return True
    # `git -C . push` and `git $verb` may both be `git push`.
    spread = all(any(word and fnmatchcase(word, each) for word in words[1:]) for each in rest if each != "*")
    return fnmatchcase(program, first) and (globbed or None in words or spread)


def _path(rules: list[Rule], base: Judgement, path: str, *, searching: bool) -> Judgement:
    above = [path[:place] for place, character in enumerate(path + "/") if character == "/" and place]
    patterns = [(rule, _glob(rule.match or "")) for rule in rules]
    found = _by(rule for rule, glob in patterns if any(glob.matches(each[1:]) for each in above)) or base
    for rule, glob in patterns:
        if (
            searching
            and found.ruling == "allow" != rule.decision
            and (path == "/" or glob.may_match_in(path[1:]))
        ):
            return Judgement("ask", f"the search may reach `{rule.match}`, for which there is a rule")
    return found


def _glob(pattern: str) -> globs.Glob:
    """One without a slash is for a name anywhere in the workspace."""
    anchored = "/" in pattern or pattern in ("~", ".")
    return globs.Glob(absolute(pattern if anchored else f"**/{pattern}"))


def _url(url: str) -> str:
    """Without what could pass for its host."""
    try:
        parts = urlsplit(url.strip())
        port = (
            f":{parts.port}" if parts.port not in (None, {"http": 80, "https": 443}.get(parts.scheme)) else ""
        )
    except ValueError:
        return ""
    query = f"?{parts.query}" if parts.query else ""
    return f"{parts.scheme}://{(parts.hostname or '').rstrip('.')}{port}{parts.path or '/'}{query}"


def _is_for(rule: Rule, tool: str) -> bool:
    return fnmatchcase(tool.lower(), rule.tool.lower())


def _by(rules: Iterable[Rule]) -> Judgement | None:
    if (rule := max(rules, key=lambda each: _STRICTNESS[each.decision], default=None)) is None:
        return None
    subject = f"{rule.tool} `{rule.match}`" if rule.match else rule.tool
    return Judgement(rule.decision, f"the workspace's rule for {subject} is {rule.decision}")


def _strictest(judgements: Iterable[Judgement]) -> Judgement:
    return max(judgements, key=lambda each: _STRICTNESS[each.ruling])
