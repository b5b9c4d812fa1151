"""Checkpoints, snapshots and materializing on a real tree, beside git and restic."""

import itertools
import os
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.report import Row, latency, ratio
from benchmarks.servers import memory_mib, new_server
from benchmarks.timing import interleave, milliseconds
from benchmarks.trees import Tree, gather, spread
from tests.support.server import Server, clean_environment

ROUNDS = 3
TARGET_APPEND_MB = 5

Samples = dict[str, list[float]]


def history(server: Server, source: Path | None) -> list[Row]:
    if missing := [name for name in ("git", "restic") if not shutil.which(name)]:
        sys.exit(f"history compares Roost with {' and '.join(missing)}: install that first")
    scratch = server.data_dir.parent
    tenth, whole = gather(source, scratch)
    print(f"on {whole}, and on {tenth}", file=sys.stderr)
    small, large = _measure(tenth, scratch), _measure(whole, scratch)
    growth = max(whole.files / tenth.files, whole.size / tenth.size)

    def scaling(name: str, key: str, unit: str = "ms") -> Row:
        met = ratio(large[key], small[key]) <= growth
        return Row(
            f"{name}, beside a tenth of the tree", unit, large[key], small[key], f"within {growth:.1f}x", met
        )

    return [
        latency("An edit and its checkpoint, beside git", large["checkpoint"], large["git"], within=0.05),
        Row("A full walk, beside git", "ms", large["walk"], large["git"], "none", met=True),
        latency("First snapshot, beside restic", large["first"], large["restic backup"], within=0.75),
        latency("Materializing, beside restic", large["materialize"], large["restic restore"], within=1),
        _append(server),
        scaling("Checkpoint", "checkpoint"),
        scaling("Full walk", "walk"),
        scaling("First snapshot", "first"),
        scaling("Materializing", "materialize"),
        scaling("Server's growth", "server", "MiB"),
        scaling("Guest's peak", "guest", "MiB"),
    ]


def _measure(tree: Tree, scratch: Path) -> Samples:
    samples: Samples = defaultdict(list)
    for turn in range(ROUNDS):
        # A server and a repository for each round, or all but the first would find everything stored.
        with (
            new_server(ROOST_ALLOWED_ROOTS=tree.folder) as server,
            tempfile.TemporaryDirectory(dir=scratch) as peers,
        ):
            _round(server, tree, Path(peers), samples, turn)
    return samples


def _round(server: Server, tree: Tree, peers: Path, samples: Samples, turn: int) -> None:
    def take(works: dict[str, Callable[[], object]]) -> None:
        for name in list(works)[:: -1 if turn % 2 else 1]:
            os.sync()  # so that neither pays for what the other left to the disk
            samples[name].append(milliseconds(works[name]))

    restic = partial(
        _run, tree.folder, "restic", "--quiet", "--repo", peers / "restic", "--cache-dir", peers / "cache"
    )
    restic("init")
    server.sh(server.create(), "true")
    before, attached = memory_mib(server.process.pid, "VmRSS"), server.create(attach=str(tree.folder))
    take(
        {
            "first": partial(server.snapshot, attached, "first"),
            "restic backup": partial(restic, "backup", "."),
        }
    )
    fork = server.call("POST", f"/workspaces/{attached}/fork", json={"snapshot": "first"})["id"]
    take(
        {
            "materialize": partial(server.sh, fork, "true"),
            "restic restore": partial(restic, "restore", "latest", "--target", peers / "restored"),
        }
    )
    assert int(server.sh(fork, "find . -type f | wc -l")) == tree.files
    if turn == 0:
        _edits(server, fork, peers / "restored", spread(tree), samples)
    server.snapshot(fork)
    samples["server"].append(memory_mib(server.process.pid, "VmHWM") - before)
    guests = [each.pid for each in server.descendants("roost-guest")]
    samples["guest"].append(max(memory_mib(pid, "VmHWM") for pid in guests))


def _edits(server: Server, workspace: str, twin: Path, paths: list[str], samples: Samples) -> None:
    git = partial(
        _run, twin, "git", "-c", "user.name=b", "-c", "user.email=b@example.invalid", "-c", "gc.auto=0"
    )
    git("init")
    git("add", "-A")
    git("commit", "-m", "all")
    ours, theirs = itertools.tee(itertools.cycle(paths))

    def checkpoint() -> float:
        path = next(ours)
        os.sync()  # or Roost, which waits for the disk, would pay for what git has left to it
        taken = milliseconds(
            partial(server.tool, workspace, "write", path=path, content=os.urandom(50).hex())
        )
        assert server.snapshots(workspace)[-1]["files"][0]["path"] == path
        return taken

    def commit() -> float:
        (twin / next(theirs)).write_text(os.urandom(50).hex())
        os.sync()
        return milliseconds(lambda: (git("add", "-A"), git("commit", "-m", "edit")))

    walk = partial(milliseconds, partial(server.snapshot, workspace))
    samples["checkpoint"], samples["git"], samples["walk"] = interleave(
        checkpoint, commit, walk, rounds=47, warm_up=3
    )


def _append(server: Server) -> Row:
    workspace, samples = server.create(), []
    server.sh(workspace, "head -c 1000000000 /dev/urandom > large")
    server.snapshot(workspace)
    for _ in range(5):
        before = server.call("GET", "/system/store")["bytes"]
        server.sh(workspace, "head -c 1000000 /dev/urandom >> large")
        server.snapshot(workspace)
        samples.append((server.call("GET", "/system/store")["bytes"] - before) / 1e6)
    met = max(samples) < TARGET_APPEND_MB
    return Row("Stored for 1 MB appended to 1 GB", "MB", samples, None, f"under {TARGET_APPEND_MB} MB", met)


def _run(folder: Path, *command: object) -> bytes:
    env = clean_environment(RESTIC_PASSWORD="benchmark", GIT_CONFIG_GLOBAL=os.devnull)
    return subprocess.run([*map(str, command)], cwd=folder, env=env, capture_output=True, check=True).stdout
