"""The pin file, and the check that keeps it fresh."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


def test_pins_name_no_download_address():
    assert "://" not in (CHECKOUT / "requirements.txt").read_text()
    assert '"resolved"' not in (CHECKOUT / "console/package-lock.json").read_text()


@pytest.mark.parametrize(
    ("old", "new", "stale"),
    [
        ('"pytest",', '"pytest", "six",', True),
        ('"anyio>=', '"anyio[trio]>=', True),
        ("line-length = ", "line-length = 1", False),
    ],
)
def test_only_a_changed_dependency_makes_the_pins_stale(tmp_path, old, new, stale):
    shutil.copytree(CHECKOUT / "scripts", tmp_path / "scripts")
    shutil.copy(CHECKOUT / "requirements.txt", tmp_path)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    declared = (CHECKOUT / "pyproject.toml").read_text()
    assert old in declared
    (tmp_path / "pyproject.toml").write_text(declared.replace(old, new))

    check = subprocess.run([tmp_path / "scripts/pin", "--check"], capture_output=True, text=True, check=False)

    assert check.returncode == stale, check.stderr
    assert ("Run scripts/pin" in check.stderr) == stale
