"""Builds the console into a wheel. Without Node the wheel is made all the same, and says so at /console/."""

import shutil
import subprocess
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUILT = "src/roost/api/console/built"


class BuildConsole(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, list[str]]) -> None:
        if version == "editable":  # scripts/setup builds it then, and only when it has changed
            return
        try:
            if not (npm := shutil.which("npm")):
                raise FileNotFoundError("there is no npm")
            for script in ("packages", "build"):
                subprocess.run([npm, "run", script], cwd=Path(self.root, "console"), check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            self.app.display_warning(f"Roost will have no console: {error}")
        else:
            build_data["artifacts"].append(f"/{BUILT}")
