"""A step of the built-in agent beside one of a bare loop, and many sessions at once."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

from benchmarks.report import Row, latency
from benchmarks.servers import new_server
from benchmarks.trees import fork_of, gather
from tests.support.chat import Chat
from tests.support.model import ScriptedModel, call
from tests.support.server import Server, clean_environment

STEPS, ROUNDS = 20, 6
LONG_RUN, LONG_ROUNDS = 205, 3
SESSIONS, STEPS_EACH = 100, 5


def engine(idle: Server, source: Path | None) -> list[Row]:
    scratch = idle.data_dir.parent
    tree = gather(source, scratch)[1]
    print(f"on {tree}", file=sys.stderr)
    with (
        ScriptedModel() as model,
        new_server(ROOST_ALLOWED_ROOTS=tree.folder, **model.environment()) as server,
    ):
        workspace = fork_of(server, tree)
        return [
            _step(server, model, workspace, tree.folder),
            _late_step(server, model, workspace),
            _crowd(server, model),
        ]


def script(model: ScriptedModel, task: str, steps: int) -> list[float]:
    """Returns the list in which the model notes when it is asked."""
    asked: list[float] = []

    def reply(_: object) -> object:
        asked.append(time.perf_counter() * 1000)
        step = len(asked)
        return (
            call("exec", command=f"echo {task} {step} > step-{step % STEPS}.txt")
            if step <= steps
            else "Done."
        )

    model.script(*[reply] * (steps + 1), prompt=task)
    return asked


def complete(server: Server, workspace: str, task: str) -> str:
    """The id of a run in a new session, whose events have been followed to its end."""
    chat = Chat(server, workspace)
    with chat.stream() as events:
        run = chat.send(task)
        assert next(each for each in events if each["type"] == "run.finished")["status"] == "completed"
    return run


def _step(server: Server, model: ScriptedModel, workspace: str, folder: Path) -> Row:
    command = [sys.executable, "-P", Path(__file__).with_name("bare.py"), f"{model.url}/v1"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, env=clean_environment(), **pipes) as bare:

        def ours(task: str) -> None:
            run = complete(server, workspace, task)
            saved = [
                each
                for each in server.snapshots(workspace)
                if any(actor["run_id"] == run for actor in each["actors"])
            ]
            assert len(saved) == STEPS

        def theirs(task: str) -> None:
            print(task, file=bare.stdin, flush=True)
            assert bare.stdout.readline() == "done\n"

        samples: dict[object, list[float]] = {ours: [], theirs: []}
        for turn in range(ROUNDS + 1):
            for side in list(samples)[:: -1 if turn % 2 else 1]:
                asked = script(model, task := f"{side.__name__}{turn}", STEPS)
                side(task)
                samples[side] += [later - earlier for earlier, later in pairwise(asked)] if turn else []
    return latency("A step that writes a file, beside a bare loop", samples[ours], samples[theirs], within=2)


def _late_step(server: Server, model: ScriptedModel, workspace: str) -> Row:
    server.change(workspace, runs={"max_steps": 2 * LONG_RUN})
    early, late = [], []
    for turn in range(LONG_ROUNDS):
        asked = script(model, task := f"long{turn}", LONG_RUN)
        complete(server, workspace, task)
        steps = [later - earlier for earlier, later in pairwise(asked)]
        early += steps[5:15]
        late += steps[195:205]
    return latency("Step 200 of a run, beside step 10", late, early, within=2)


def _crowd(server: Server, model: ScriptedModel) -> Row:
    chats = [Chat(server) for _ in range(SESSIONS)]

    def converse(chat: Chat) -> tuple[bool, float]:
        script(model, chat.id, STEPS_EACH)
        began = time.perf_counter()
        with chat.stream() as events:
            chat.send(chat.id)
            status = next(each for each in events if each["type"] == "run.finished")["status"]
        return status == "completed", time.perf_counter() - began

    with ThreadPoolExecutor(SESSIONS) as pool:
        completed, seconds = zip(*pool.map(converse, chats), strict=True)
    whole = all(chat.sh("cat step-*").count(chat.id) == STEPS_EACH for chat in chats)
    name = f"A run of {STEPS_EACH} steps, in each of {SESSIONS} sessions at once"
    return Row(name, "s", list(seconds), None, "all complete", met=all(completed) and whole)
