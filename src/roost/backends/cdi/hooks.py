"""What NVIDIA's hooks amount to where the host's own programs and loader's cache are in sight.

No hook is ever run: it is a program of the host that expects an OCI runtime around it. But every spec of
NVIDIA's has some, and those either do something simple or have nothing to do.
"""

import itertools
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field

from roost.backends.cdi.edits import Edits, refusal
from roost.backends.cdi.spec import Hook

_PROGRAMS = ("nvidia-cdi-hook", "nvidia-ctk")
_NEEDLESS = (
    "enable-cuda-compat",  # it prefers an image's driver libraries, and there is no image
    "disable-device-node-modification",  # /dev is read-only, and nothing may make a node
    "update-application-profile",  # it hides the GPUs that have no node, and so cannot be used anyway
)


@dataclass
class Effects:
    links: dict[str, str] = field(default_factory=dict)
    """Each symlink's target, by its path."""
    library_folders: list[str] = field(default_factory=list)


def effects(edits: Edits) -> Effects:
    found = Effects()
    for hook in edits.hooks:
        action, words = _action(hook)
        links = [link.partition("::") for link in _values(words, "--link")]
        if action == "create-symlinks" and all(target and path[:1] == "/" for target, _, path in links):
            found.links |= {posixpath.normpath("/" + path.lstrip("/")): target for target, _, path in links}
        elif action == "update-ldcache":
            found.library_folders += _values(words, "--folder")
        elif not (action in _NEEDLESS or (action == "chmod" and _opens_folders(words, edits))):
            raise refusal(
                edits.names,
                f"the hook `{' '.join([hook.path, *hook.args[1:]])[:200]}`",
                "take it out of the spec, or give the workspace the docker backend, whose engine runs hooks",
            )
    return found


def _action(hook: Hook) -> tuple[str | None, list[str]]:
    words = list(itertools.dropwhile(lambda word: word == "hook", hook.args[1:]))
    return (words[0], words[1:]) if words and posixpath.basename(hook.path) in _PROGRAMS else (None, [])


def _values(words: list[str], option: str) -> Iterator[str]:
    for before, word in itertools.pairwise(["", *words]):
        if before == option:
            yield word
        elif word.startswith(f"{option}="):
            yield word.partition("=")[2]


def _opens_folders(words: list[str], edits: Edits) -> bool:
    """It gives the nodes' folders the mode that they have anyway."""
    return list(_values(words, "--mode")) in (["755"], ["0755"]) and all(
        any(node.path.startswith(f"{path}/") for node in edits.nodes) for path in _values(words, "--path")
    )
