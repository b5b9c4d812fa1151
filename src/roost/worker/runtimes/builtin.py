"""The runtimes that come with Roost.

They have no records. Each use writes the same tree, which the store keeps once and the new workspace's head
names. So an upgrade brings new ones, and a server that uses none stores none.
"""

import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from roost.schema.runtimes import Runtime
from roost.store.editor import Editor
from roost.store.trees import File, Id
from roost.store.writer import Writer

INTERPRETER = "code-interpreter-v1"
NAMES = ("base", "blank", INTERPRETER, "coding", "data")
SHIPPED = Path(__file__).with_name("shipped")

_MTIME_NS = 1_735_689_600 * 10**9  # fixed, or each installation would make another tree


class Builtin(NamedTuple):
    runtime: Runtime
    folders: list[str]
    files: dict[str, bytes]

    def write(self, writer: Writer) -> Id:
        editor = Editor(writer)
        for path in self.folders:
            editor.put_folder(path.encode(), 0o755, _MTIME_NS)
        for path, data in self.files.items():
            editor.put(path.encode(), File(0o644, _MTIME_NS, *writer.add_content([data])))
        return editor.save()


@cache
def load(name: str) -> Builtin:
    """This blocks."""
    manifest, top = tomllib.loads((SHIPPED / name / "runtime.toml").read_text()), SHIPPED / name / "files"
    found = {path.relative_to(top).as_posix(): path for path in sorted(top.rglob("*"))}
    # A wheel cannot hold an empty folder, so the manifest names those.
    folders = [*manifest.get("folders", []), *(path for path in found if found[path].is_dir())]
    files = {path: file.read_bytes() for path, file in found.items() if file.is_file()}
    runtime = Runtime(
        name=name,
        description=manifest["description"],
        settings=manifest.get("settings", {}),
        shared=True,
        builtin=True,
        size=sum(map(len, files.values())),
        entries=len(folders) + len(files),
    )
    return Builtin(runtime, folders, files)
