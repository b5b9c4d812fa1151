"""The simple commands in a shell command, as far as its text shows them."""

import re
from dataclasses import dataclass, field
from functools import cache

import tree_sitter
import tree_sitter_bash
from tree_sitter import Node

_PLAIN = {"program", "list", "pipeline", "command", "comment", "&&", "||", ";", "|"}
_WORDS = {"command_name", "word", "number", "raw_string", "string", "concatenation"}
# Where the parser and bash could disagree on what a word is.
_ODD = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\x85\xa0\ufeff]|\S\\\n|[^\S \t\n]")
_LONGEST = 20_000


@dataclass(frozen=True)
class Simple:
    words: list[str | None]
    """Without their quotes. None for one that is known only once it runs."""
    globbed: bool
    """Some word may turn into others."""


@dataclass
class Parsed:
    commands: list[Simple] = field(default_factory=list)
    plain: bool = True
    """It has nothing but simple commands of fixed words, joined by `;`, newlines, `&&`, `||` or `|`."""
    understood: bool = True


def parse(command: str) -> Parsed:
    if len(command) > _LONGEST or _ODD.search(command):
        return Parsed(plain=False, understood=False)
    root = tree_sitter.Parser(_bash()).parse(command.encode()).root_node
    parsed, pending = Parsed(plain=not root.has_error, understood=not root.has_error), [root]
    while pending:
        node = pending.pop()
        if node.type == "command":
            parts = [
                each
                for each in node.children
                if each.type != "variable_assignment" and "redirect" not in each.type
            ]
            words = [_word(each) for each in parts]
            globbed = [_may_expand(each) for each in parts]
            parsed.commands.append(Simple([None, *words[1:]] if any(globbed[:1]) else words, any(globbed)))
            parsed.plain &= len(parts) == node.child_count and None not in words
            pending += (each for each in node.children if each not in parts or _word(each) is None)
        else:
            parsed.plain &= node.type in _PLAIN
            parsed.understood &= not _hides_commands(node)
            pending += node.children
    return parsed


@cache
def _bash() -> tree_sitter.Language:
    return tree_sitter.Language(tree_sitter_bash.language())


def _text(node: Node) -> str:
    return (node.text or b"").decode()


def _word(node: Node) -> str | None:
    text = _text(node)
    if node.type not in _WORDS:
        return None
    if node.type == "raw_string":
        return text[1:-1]
    if node.type == "string":
        fixed = all(each.type in ('"', "string_content") for each in node.children)
        return re.sub(r'\\([$`"\\])', r"\1", text[1:-1]) if fixed else None
    if node.children:
        parts = [_word(each) for each in node.children]
        return None if None in parts else "".join(filter(None, parts))
    return None if re.search(r"[$`]", text) else re.sub(r"\\(.)", r"\1", text)


def _may_expand(node: Node) -> bool:
    if node.type == "word":
        return bool(re.search(r"[*?\[{]", _text(node)))
    return any(map(_may_expand, node.children))


def _hides_commands(node: Node) -> bool:
    """The parser leaves some substitutions as text, and some words that follow a redirect as its own."""
    if node.type == "file_redirect":
        return len(node.children_by_field_name("destination")) > 1
    if node.type == "heredoc_redirect":
        quoted = any(
            each.type == "heredoc_start" and re.search(r"""['"\\]""", _text(each)) for each in node.children
        )
        return bool(node.children_by_field_name("argument")) or (
            not quoted and bool(re.search(r"`|\$\(", _text(node)))
        )
    return node.type in ("word", "regex", "extglob_pattern") and bool(re.search(r"`|\$\(", _text(node)))
