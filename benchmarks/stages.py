"""Where the time goes, in a step of a run and in an edit with its checkpoint."""

import json
import os
import signal
import sys
from pathlib import Path

from benchmarks.engine import STEPS, complete, script
from benchmarks.report import Row
from benchmarks.servers import new_server
from benchmarks.trees import fork_of, gather, spread
from tests.support.model import ScriptedModel
from tests.support.server import Server
from tests.support.waiting import wait_for

STAGES = {
    "asking the model": "engine.models.streaming:StreamingModel.reply",
    "each of three commits: the reply, the call's start, its result": "engine.transcript:Transcript.record",
    "reading the catalog": "extensions.kits:Kits.read",
    "the tool": "tools.dispatcher:Dispatcher._execute",
    "listing and reading what changed": "worker.copies.scanner:Scanner.scan",
    "writing the pack": "store.writer:Writer.seal",
    "committing the head": "worker.copies.copy:Facilities.commit",
}


def stages(idle: Server, source: Path | None) -> list[Row]:
    tree = gather(source, idle.data_dir.parent)[1]
    program = [sys.executable, "-P", Path(__file__).with_name("timed_server.py")]
    options = {"program": program, "STAGES": " ".join(STAGES.values()), "ROOST_ALLOWED_ROOTS": tree.folder}
    with ScriptedModel() as model, new_server(**options, **model.environment()) as server:
        workspace = fork_of(server, tree)
        for turn in range(6):
            if turn == 1:
                _take(server, "the warm-up")
            script(model, task := f"task{turn}", STEPS)
            complete(server, workspace, task)
        rows = _take(server, "A step")
        for path in spread(tree):
            server.tool(workspace, "write", path=path, content=os.urandom(50).hex())
        return rows + _take(server, "An edit")


def _take(server: Server, work: str) -> list[Row]:
    """The times since this was last called."""
    file = server.data_dir.with_name("times.json")
    server.process.send_signal(signal.SIGUSR2)
    wait_for(lambda: server.call("GET", "/system") and file.exists(), "the server's times")
    times = json.loads(file.read_text())
    file.unlink()
    return [
        Row(f"{work}: {name}", "ms", times[stage], None, "none", met=True)
        for name, stage in STAGES.items()
        if len(times.get(stage, ())) >= STEPS
    ]
