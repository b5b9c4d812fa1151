"""Builds the console into a package. Without Node that is made all the same, and says so at /console/."""

import shutil
import subprocess
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUILT = "src/roost/api/console/built"


class BuildConsole(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, list[str]]) -> None:
        if version == "editable":  # scripts/setup builds it then
            return
        try:
            if not _is_current(Path(self.root)):
                _build(Path(self.root))
        except (OSError, subprocess.CalledProcessError) as error:
            self.app.display_warning(f"Roost will have no console: {error}")
        else:
            build_data["artifacts"].append(f"/{BUILT}")


def _is_current(root: Path) -> bool:
    if not (page := root / BUILT / "index.html").exists():
        return False
    if (root / "PKG-INFO").exists():  # a source distribution brings it built, and its times say nothing
        return True
    sources = [*root.glob("console/*.*"), root / "console/src", *root.glob("console/src/**/*")]
    return all(each.stat().st_mtime <= page.stat().st_mtime for each in sources)


def _build(root: Path) -> None:
    if not (npm := shutil.which("npm")):
        raise FileNotFoundError("there is no npm")
    for script in ("packages", "build"):
        subprocess.run([npm, "run", script], cwd=root / "console", check=True)
