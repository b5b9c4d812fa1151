"""The toolkit's Python, ripgrep and uv, for images that lack them.

Each comes with its libraries and is started through this machine's own loader, so it needs nothing of the
image but a shell, and runs on musl and on BusyBox too.
"""

import re
import shutil
import subprocess
from pathlib import Path

from roost.backends.etc import TOOLKIT
from roost.backends.programs import SYSTEM_PATH
from roost.backends.storage import remove
from roost.backends.toolkit import Toolkit, open_to_all, share
from roost.schema.mounts import PACKAGES

_NAME = "portable"
_TOP = f"{TOOLKIT}/{_NAME}"
PATH = f"{_TOP}/bin"

_UNWANTED = ("site-packages", "dist-packages", "sitecustomize.py", "test", "idlelib", "config-*")


def provide(toolkit: Toolkit) -> None:
    """This blocks."""
    if (folder := toolkit.folder / _NAME).exists():
        return
    draft, python = folder.with_suffix(".draft"), toolkit.python
    remove(draft)
    for name in ("bin", "lib", "libexec"):
        (draft / name).mkdir(parents=True)
    ask = [str(python.executable), "-I", "-S", "-c", "import os; print(os.path.dirname(os.__file__))"]
    library = Path(_output(ask).strip()).resolve()
    copy = draft / library.relative_to(python.prefix)
    shutil.copytree(library, copy, ignore=shutil.ignore_patterns(*_UNWANTED), copy_function=_add)
    (copy / "sitecustomize.py").write_text(f"import site\nsite.addsitedir({PACKAGES!r})\n")
    _add_libraries(draft, *library.glob("lib-dynload/*.so"))
    for name in ("python3", "rg", "uv"):
        if (program := toolkit.folder / "bin" / name).exists():
            _add_program(draft, name, program.resolve())
    (draft / "bin/python").symlink_to("python3")
    open_to_all(draft)
    draft.rename(folder)


def _add_program(folder: Path, name: str, program: Path) -> None:
    _add(program, folder / "libexec" / name)
    loader = next((each for each in _add_libraries(folder, program) if each.startswith("ld")), None)
    # Python tells by the path that it was called under whether it is in a virtual environment.
    through = f'{_TOP}/lib/{loader} --library-path {_TOP}/lib --argv0 "$0" ' if loader else ""
    (folder / "bin" / name).write_text(f'#!/bin/sh\nexec {through}{_TOP}/libexec/{name} "$@"\n')
    (folder / "bin" / name).chmod(0o755)


def _add_libraries(folder: Path, *files: Path) -> list[str]:
    found = [Path(path) for path in re.findall(r"(/\S+) \(0x", _output(["ldd", *map(str, files)]))]
    for library in found:
        if not (place := folder / "lib" / library.name).exists():
            _add(library, place)
    return [library.name for library in found]


def _add(source: str | Path, target: str | Path) -> None:
    if Path(source).exists():
        share(Path(source).resolve(), target)


def _output(command: list[str]) -> str:
    env = {"PATH": SYSTEM_PATH}
    return subprocess.run(command, capture_output=True, text=True, timeout=60, env=env, check=False).stdout
