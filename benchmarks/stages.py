"""Where the time goes, in a step of a run, in an edit with its checkpoint, and in a command."""

import json
import os
import signal
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.engine import STEPS, complete, script
from benchmarks.report import Row
from benchmarks.servers import new_server
from benchmarks.timing import interleave, milliseconds
from benchmarks.trees import fork_of, gather, spread
from tests.support.model import ScriptedModel
from tests.support.server import Server, clean_environment
from tests.support.waiting import wait_for

_CHECKPOINT = {
    "the tool": "tools.dispatcher:Dispatcher._execute",
    "listing and reading what changed": "worker.copies.scanner:Scanner.scan",
    "writing the pack": "store.writer:Writer.seal",
    "the whole checkpoint, with its commit": "worker.copies.saving:_Saving.run",
}
STAGES = {
    "A step": {
        "asking the model": "engine.models.streaming:StreamingModel.reply",
        "committing the reply and the call's start": "engine.transcript:Transcript.record",
        **_CHECKPOINT,
    },
    "An edit": {"reading the catalog": "extensions.kits:Kits.read", **_CHECKPOINT},
    "A command": {
        "from its token's check to its answer": "api.gate:Gate.__call__",
        "waiting for the guest and its shell": "sandbox.link:Channel._next",
    },
}
COMMANDS = 200
PAUSE_S = 0.05
"""Between commands, as when they take turns with Docker's."""


def stages(idle: Server, source: Path | None) -> list[Row]:
    tree = gather(source, idle.data_dir.parent)[1]
    program = [sys.executable, "-P", Path(__file__).with_name("timed_server.py")]
    clocked = " ".join({stage for each in STAGES.values() for stage in each.values()})
    options = {"program": program, "STAGES": clocked, "ROOST_ALLOWED_ROOTS": tree.folder}
    with ScriptedModel() as model, new_server(**options, **model.environment()) as server:
        workspace = fork_of(server, tree)
        for turn in range(6):
            if turn == 1:
                _take(server, "A step")  # the warm-up
            script(model, task := f"task{turn}", STEPS)
            complete(server, workspace, task)
        rows = _take(server, "A step")
        for path in spread(tree):
            server.tool(workspace, "write", path=path, content=os.urandom(50).hex())
        return rows + _take(server, "An edit") + _commands(server, workspace)


def _commands(server: Server, workspace: str) -> list[Row]:
    def after_a_pause(work: Callable[[], object]) -> float:
        time.sleep(PAUSE_S)
        return milliseconds(work)

    def bash() -> None:
        os.waitpid(os.posix_spawn("/bin/bash", ["bash", "-c", "true"], env), 0)

    env = clean_environment(SHELL="/bin/bash", LANG="C.UTF-8")
    works = {"all of it, at the client": partial(server.sh, workspace, "true"), "the shell alone": bash}
    measures = (partial(after_a_pause, each) for each in works.values())
    samples = zip(works, interleave(*measures, rounds=COMMANDS, warm_up=0), strict=True)
    return [_row("A command", *each) for each in samples] + _take(server, "A command")


def _take(server: Server, work: str) -> list[Row]:
    """The times since this was last called."""
    file = server.data_dir.with_name("times.json")
    server.process.send_signal(signal.SIGUSR2)
    wait_for(lambda: server.call("GET", "/system") and file.exists(), "the server's times")
    times = json.loads(file.read_text())
    file.unlink()
    return [_row(work, name, times[stage]) for name, stage in STAGES[work].items()]


def _row(work: str, stage: str, samples: list[float]) -> Row:
    return Row(f"{work}: {stage}", "ms", samples, None, "none", met=True)
