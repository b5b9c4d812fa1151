import os

import pytest


@pytest.fixture(autouse=True)
def no_other_server(monkeypatch, tmp_path):
    """Keeps every client away from the developer's own server."""
    for name in [name for name in os.environ if name.startswith("ROOST_") and name != "ROOST_TESTS_FULL"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ROOST_DATA_DIR", str(tmp_path / "no-data"))
