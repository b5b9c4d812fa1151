"""Installing the plugin of `probe_server.py`, and asking it what it has heard."""

import io
import json
import zipfile
from contextlib import suppress
from pathlib import Path

import psutil

from roost import Client
from tests.support.needs import need
from tests.support.waiting import wait_for

WHEELS = Path(__file__).parents[2] / ".cache/plugin-wheels"
MANIFEST = {
    "name": "probe",
    "version": "1",
    "setup": "echo first > made",
    "command": "exec python -S probe_server.py",
    "events": ["file.*", "workspace.created"],
    "tools": ["tell"],
    "config": {
        "properties": {
            "greeting": {"type": "string", "default": "hello"},
            "picky": {"type": "boolean", "default": True},
            "key": {"type": "string", "writeOnly": True, "pattern": "^key-"},
        }
    },
}


def files(**manifest):
    code = Path(__file__).with_name("probe_server.py").read_text()
    return {"plugin.yaml": json.dumps(MANIFEST | manifest), "probe_server.py": code}


def zipped(contents):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in contents.items():
            archive.writestr(f"wrapped/{name}", text)
    return packed.getvalue()


def install(server, name="probe", manifest=None, **options):
    with Client(server.url, server.token) as client:
        return client.plugins.upload(zipped(files(**manifest or {})), name=name, **options)


def binding(server, *plugins, **settings):
    """A new workspace that binds these."""
    return server.create(settings={"extensions": {"plugins": plugins or ["probe"]}, **settings})


def tell(server, workspace, plugin="probe", /, **arguments):
    result = server.tool(workspace, f"{plugin}__tell", **arguments)
    assert result["ok"], result["text"]
    return result["data"]["structured"]


def heard(server, workspace, *, until, through=None, plugin="probe"):
    """What the plugin has heard of `workspace`, once that includes `until`."""

    def so_far():
        result = server.tool(through or workspace, f"{plugin}__tell")
        journal = result["data"]["structured"]["journal"] if result["ok"] else []
        return until in (found := [what for where, what in journal if where == workspace]) and found

    return wait_for(so_far, f"the plugin to hear of {until}")


def process(server):
    """The one that runs the probe. Others may end while they are being looked at."""
    found = []
    for each in server.descendants():
        with suppress(psutil.NoSuchProcess):
            if "probe_server.py" in each.cmdline():
                found.append(each)
    [only] = found
    return only


def homes(server):
    """The copies that plugins have on the server's disk."""
    return set(server.data.copies.glob("plugin*"))


def offline():
    """Settings with which a plugin's `uv pip install` needs no network."""
    need((WHEELS / "installed").exists(), "the wheels of the plugins' dependencies")
    return {
        "mounts": [{"type": "host", "source": str(WHEELS), "path": "/mnt/wheels"}],
        "network": {"mode": "none"},
        "env": {"UV_OFFLINE": "1", "UV_FIND_LINKS": "/mnt/wheels"},
    }
