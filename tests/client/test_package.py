import subprocess
import sys
from pathlib import Path

import pytest

import roost
from roost import errors
from roost.schema import events

UNASYNC = Path(__file__).parents[2] / "scripts/unasync"


def test_the_sync_client_is_what_the_async_one_gives():
    check = subprocess.run([sys.executable, UNASYNC, "--check"], capture_output=True, text=True)
    assert check.returncode == 0, check.stderr


def test_every_error_and_event_is_exported():
    exported = {getattr(roost, name) for name in roost.__all__}
    for module, base in [(errors, errors.RoostError), (events, events.BaseEvent)]:
        kinds = {kind for kind in vars(module).values() if isinstance(kind, type) and issubclass(kind, base)}
        assert kinds - exported <= {events.BaseEvent}


def test_importing_the_package_imports_nothing_else():
    script = "import sys; from roost import errors; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {name for name in loaded if name.startswith(("roost", "pydantic", "httpx"))} == {
        "roost",
        "roost.errors",
    }


def test_an_unknown_name_is_an_ordinary_mistake():
    assert "Client" in dir(roost)
    with pytest.raises(AttributeError, match="Clinet"):
        _ = roost.Clinet
