"""Apple's program runs only on a Mac. These tests show what it would be asked, and not that it obeys."""

import sys
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pytest

from roost.backends.base import SandboxPlan
from roost.backends.containers.apple import arguments
from roost.backends.containers.apple.engine import Apple
from roost.backends.containers.backend import Containers
from roost.backends.containers.engine import Container, Facts, Image
from roost.backends.mounting.layout import Bind
from roost.backends.storage import Storage
from roost.backends.toolkit import Toolkit
from roost.config import Config
from roost.errors import Unsupported
from roost.schema.limits import Limits
from roost.schema.settings import Settings
from tests.support.server import error_of

PLAIN = Container("c", Image("python:3.13", "sha256:0", "aarch64", {}), ["true"], 501, 20, binds=[])


@pytest.fixture
def server(site):
    return site("bubblewrap")


@pytest.mark.skipif(sys.platform == "darwin", reason="it may run here")
def test_away_from_a_mac_it_is_refused_and_reported_in_one_line(server):
    assert (
        "needs macOS"
        in error_of(server.refusal(settings={"backend": "apple"}), 400, "unsupported")["message"]
    )
    [report] = (
        each for each in server.call("GET", "/system?examine=1")["backends"] if each["name"] == "apple"
    )
    [check] = report["checks"]
    assert (report["usable"], check["fix"]) == (False, None)
    assert "needs macOS" in check["detail"]
    assert "untested" in check["detail"]


def test_root_is_refused_by_name(tmp_path):
    class OnAMac(Apple):
        def probe(self):
            return Facts([], "aarch64", 2**33, frozenset())

    config = Config(data_dir=tmp_path, image="python")
    backend = Containers(OnAMac(config), config, Storage(config.data), Toolkit(tmp_path, None, {}))
    backend.vet(SandboxPlan("w", Settings(), None))
    with pytest.raises(Unsupported, match="cannot honour root"):
        backend.vet(SandboxPlan("w", Settings(root=True), None))


def test_awkward_paths_stay_one_argument_each_and_the_confinement_is_asked_for():
    container = replace(
        PLAIN,
        binds=[
            Bind(Path('/a, "b"=c'), "/workspace", writable=True),
            Bind(Path("/x"), "/y,ro", writable=False),
        ],
        capabilities=["SETUID"],
        memory={"/dev/shm": 32, "/a: b": 8},
        limits=Limits(cpus=2, memory_mb=512),
    )
    words = arguments.of(container, "name", "owner")
    assert set(pairwise(words)) >= {
        ("--volume", '/a, "b"=c:/workspace'),
        ("--volume", "/x:/y,ro:ro"),
        ("--mount", "type=tmpfs,target=/a: b,size=8M,mode=1777"),
        *(("--shm-size", "32M"), ("--cpus", "2"), ("--memory", "512M"), ("--user", "501:20")),
        *(("--network", "none"), ("--cap-drop", "ALL"), ("--cap-add", "CAP_SETUID")),
        ("--label", "roost.owner=owner"),
    }
    assert words.index("--read-only") < words.index("python:3.13") == len(words) - 3


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"binds": [Bind(Path("/a:b"), "/c", writable=False)]}, "/a:b"),
        ({"binds": [Bind(Path("/a"), "/c:rw", writable=False)]}, "/c:rw"),
        ({"memory": {"/a,size=9G": 1}}, "/a,size=9G"),
        ({"limits": Limits(cpus=0.5)}, "limits.cpus"),
        ({"limits": Limits(memory_mb=100)}, "limits.memory_mb"),
    ],
)
def test_what_cannot_be_said_to_it_is_refused_by_name(change, named):
    with pytest.raises(Unsupported, match=f"cannot honour .*{named}"):
        arguments.of(replace(PLAIN, **change), "name", "owner")
