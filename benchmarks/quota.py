"""How far a writer at full speed gets past its quota before it is ended."""

from statistics import median

from benchmarks.report import Row
from tests.support.server import Server

QUOTA_MB = 256
TARGET_MB = 256
WRITER = "for n in $(seq 64); do dd if=/dev/zero of=part$n bs=1M count=64 status=none; done"


def quota(server: Server) -> list[Row]:
    samples = [_overshoot(server) for _ in range(20)]
    met = median(samples) <= TARGET_MB
    return [Row(f"Overshoot of a quota of {QUOTA_MB} MiB", "MiB", samples, None, f"{TARGET_MB} MiB", met)]


def _overshoot(server: Server) -> float:
    workspace = server.create(settings={"limits": {"disk_mb": QUOTA_MB}})
    assert "limits.disk_mb" in server.run(workspace, WRITER)["cause"]
    used = server.api.get(f"/sandboxes/{workspace}/environment").json()["usage"]["disk_mb"]
    server.api.delete(f"/workspaces/{workspace}").raise_for_status()
    return used - QUOTA_MB
