"""Laying a spec over a runtime's tree, as the files that a workspace declares things in."""

import json
import posixpath
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from roost.catalog import documents, instructions
from roost.catalog.contents import MEMORY
from roost.catalog.sources import HARNESS, MAX_BYTES, ROOST, Source
from roost.errors import Conflict
from roost.schema.base import Input
from roost.schema.mounts import WORKSPACE
from roost.schema.spec import BinaryFile, SkillSpec, Spec
from roost.store import trees
from roost.store.chunks import expanded
from roost.store.editor import Editor
from roost.store.trees import EMPTY, Entry, File, Folder, Id, Symlink
from roost.store.writer import Writer

_MAX_LINKS = 40


def lay_over(writer: Writer, tree: Id, spec: Spec) -> Id:
    """The store must be able to read `tree`."""
    files = _Files(writer, tree)
    own = files.first_of(ROOST, HARNESS) or ROOST
    memory = f"{own}/{MEMORY}", f"{HARNESS}/{MEMORY}"
    for usual, text in (([instructions.NAME], spec.instructions), (memory, spec.memory)):
        if text.strip():
            path = files.first_of(*usual) or usual[0]
            parts = filter(None, [files.read(path).rstrip(), text.rstrip()])
            files.write(path, "\n\n".join(parts) + "\n")
    if spec.models:
        folder = files.first_of(f"{own}/models") or f"{own}/models"
        _add_models(files, folder, {name: _plain(each) for name, each in spec.models.items()})
    if spec.mcp_servers:
        _add_servers(files, {name: _plain(each) for name, each in spec.mcp_servers.items()})
    for skill in spec.skills:
        _add_skill(files, own, skill)
    return files.editor.save()


def _plain(entry: Input) -> dict[str, Any]:
    return entry.model_dump(exclude_defaults=True)


def _add_models(files: "_Files", folder: str, models: dict[str, Any]) -> None:
    """Files are read as the catalog reads them, or one that only it can parse would keep a name."""
    ours = f"{folder}/spec.yaml"
    for path in files.list(folder):
        if path.lower().endswith((".yaml", ".yml")) and path != ours:
            with suppress(Conflict):  # a broken file declares nothing
                if (old := files.mapping(path, documents.load)).keys() & models.keys():
                    files.write(path, documents.dump({name: old[name] for name in old if name not in models}))
    files.write(ours, documents.dump(files.mapping(ours, documents.load) | models))


def _add_servers(files: "_Files", servers: dict[str, Any]) -> None:
    document = files.mapping(".mcp.json", json.loads)
    if not isinstance(old := document.get("mcpServers") or {}, dict):
        raise _in_the_way(".mcp.json", "has mcpServers that are not a mapping")
    text = json.dumps(document | {"mcpServers": old | servers}, indent=2)
    files.write(".mcp.json", f"{text}\n")


def _add_skill(files: "_Files", own: str, skill: SkillSpec) -> None:
    for folder in (".claude", own):
        with suppress(Conflict):  # what cannot be reached holds no skill
            files.editor.put(trees.join(files.resolve(f"{folder}/skills"), skill.name.encode()), None)
    top = trees.join(files.resolve(".agents/skills"), skill.name.encode())
    files.editor.put(top, None)
    for path, content in skill.files.items():
        if isinstance(content, BinaryFile):
            data, executable = content.base64, content.executable
        else:
            data, executable = content.encode(), content.startswith("#!")
        files.put(trees.join(top, path.encode()), data, 0o755 if executable else 0o644)


class _Files:
    """Reads the runtime's files and writes the workspace's, through symlinks, as a program there would."""

    def __init__(self, writer: Writer, tree: Id) -> None:
        self.editor = Editor(writer, tree)
        self._writer = writer
        self._tree = tree

    def first_of(self, *paths: str) -> str | None:
        """The first that exists, as it is spelt here: the catalog takes these names in any case."""
        for path in paths:
            parent, name = posixpath.split(path)
            if (folder := self.first_of(parent) if parent else "") is None:
                continue
            wanted, present = posixpath.join(folder, name), self.list(folder)
            if found := [each for each in present if each.lower() == wanted.lower()]:
                return wanted if wanted in found else found[0]
        return None

    def list(self, path: str) -> list[str]:
        folder = self._find(self.resolve(path)) if path else None
        tree = folder.tree if isinstance(folder, Folder) else EMPTY if path else self._tree
        return [
            posixpath.join(path, name.decode(errors="surrogateescape")) for name in self._writer.tree(tree)
        ]

    def read(self, path: str) -> str:
        if (entry := self._find(self.resolve(path))) is None:
            return ""
        if not isinstance(entry, File) or entry.size > MAX_BYTES:
            raise _in_the_way(path, "is not a file of up to 1 MiB")
        try:
            return Source(path, b"".join(expanded(self._writer.store.pieces([entry.content])))).text()
        except ValueError as error:
            raise _in_the_way(path, "is not text") from error

    def mapping(self, path: str, parse: Callable[[str], object]) -> dict[str, Any]:
        try:
            found = (parse(text) if (text := self.read(path)).strip() else None) or {}
        except (ValueError, RecursionError, documents.Broken) as error:
            raise _in_the_way(path, "cannot be parsed") from error
        if not isinstance(found, dict):
            raise _in_the_way(path, "is not a mapping")
        return found

    def write(self, path: str, text: str) -> None:
        old = self._find(real := self.resolve(path))
        self.put(real, text.encode(), old.mode if old else 0o644)

    def put(self, real: bytes, data: bytes, mode: int) -> None:
        self.editor.put(real, File(mode, time.time_ns(), *self._writer.add_content([data])))

    def resolve(self, path: str) -> bytes:
        top = f"{WORKSPACE}/".encode()
        done, left, links = b"", path.encode(errors="surrogateescape").split(b"/"), 0
        while left:
            entry = self._find(here := trees.join(done, left.pop(0)))
            if isinstance(entry, Symlink):
                target = posixpath.normpath(posixpath.join(top, done, entry.target))
                if not target.startswith(top) or (links := links + 1) > _MAX_LINKS:
                    raise _in_the_way(trees.shown(here), f"is a symlink that leads to nothing in {WORKSPACE}")
                done, left = b"", target.removeprefix(top).split(b"/") + left
            elif isinstance(entry, File) and left:
                raise _in_the_way(trees.shown(here), "is not a folder")
            else:
                done = here
        return done

    def _find(self, real: bytes) -> Entry | None:
        return trees.find(self._writer, self._tree, real)


def _in_the_way(path: str, why: str) -> Conflict:
    return Conflict(
        f"the spec cannot be laid over the runtime, whose {path} {why}",
        hint="mend the runtime, or leave that part out of the spec",
    )
