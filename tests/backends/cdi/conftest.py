import json
import secrets

import pytest


@pytest.fixture
def server(site):
    return site("bubblewrap")


@pytest.fixture
def offer(server):
    """Writes a spec of one device with these edits, and gives its name. It has a kind of its own."""
    written = []

    def write(folders=None, kind=None, common=None, **edits):
        kind = kind or f"v{secrets.token_hex(4)}.test/thing"
        spec = {"cdiVersion": "0.7.0", "kind": kind, "devices": [{"name": "0", "containerEdits": edits}]}
        for folder in folders or [server.specs]:
            written.append(folder / f"{kind.partition('/')[0]}.json")
            written[-1].write_text(json.dumps(spec | {"containerEdits": common or {}}))
        return f"{kind}=0"

    yield write
    for file in written:
        file.unlink(missing_ok=True)
