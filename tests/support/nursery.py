"""Starting `roost` without its imports, which are seconds of each test that has a server of its own.

Run as a program, this imports all that a server may need, and then forks one for each line on its stdin.
"""

import gc
import importlib
import json
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

PRELOADED = (
    "roost.cli.serve",
    "roost.server",
    "roost.engine.workflows",
    "roost.engine.models.providers",
    "roost.engine.models.streaming",
    "pydantic_ai.models.openai",
    "pydantic_ai.providers.openai",
)


class Nursery:
    def __init__(self, env):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen([sys.executable, "-P", __file__], env=env, text=True, **pipes)
        self._turn = threading.Lock()

    def start(self, arguments, env, cwd, log):
        ending = log.with_suffix(".exit")
        ending.unlink(missing_ok=True)
        order = {"arguments": arguments, "env": env, "cwd": cwd, "log": log, "ending": ending}
        with self._turn:
            print(json.dumps(order, default=str), file=self._process.stdin, flush=True)
            return Fostered(int(self._process.stdout.readline()), ending)

    def close(self):
        self._process.communicate()


class Fostered:
    """As much of `subprocess.Popen` as the tests use, for a process that is not this one's child."""

    def __init__(self, pid, ending):
        self.pid = pid
        self.returncode = None
        self._ending = ending

    def poll(self):
        if self.returncode is None:
            with suppress(FileNotFoundError, ValueError):
                self.returncode = int(self._ending.read_text())
        return self.returncode

    def wait(self, timeout):
        deadline = time.monotonic() + timeout
        while self.poll() is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired("roost", timeout)
            time.sleep(0.01)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(15)

    def kill(self):
        self.send_signal(9)


def _next_child():
    """Returns only in a child, with its order."""
    for line in sys.stdin:
        order = json.loads(line)
        if middle := os.fork():
            os.waitpid(middle, 0)
        elif os.fork():
            os._exit(0)
        elif child := os.fork():
            print(child, flush=True)
            os.closerange(0, 3)
            Path(order["ending"]).write_text(str(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])))
            os._exit(0)
        else:
            return order
    sys.exit()


if __name__ == "__main__":
    from roost.cli.main import main

    for module in PRELOADED:
        importlib.import_module(module)
    gc.freeze()
    given = _next_child()
    with open(os.devnull, "rb") as nothing, open(given["log"], "ab") as output:
        for fd, file in enumerate((nothing, output, output)):
            os.dup2(file.fileno(), fd)
    os.chdir(given["cwd"])
    os.environ.clear()
    os.environ.update(given["env"])
    sys.argv = ["roost", *given["arguments"]]
    main()
