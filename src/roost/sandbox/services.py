"""Processes that the worker talks to over their stdin and stdout."""

from collections.abc import AsyncIterator, Collection, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager

from roost.sandbox.link import Channel, Nothing
from roost.sandbox.processes import new_process_id
from roost.sandbox.sandbox import Sandbox
from roost.schema.commands import ProcessOutput

_LAST_WORDS = 600


class Service:
    def __init__(self, sandbox: Sandbox, process_id: str, command: str, channel: Channel) -> None:
        self._sandbox = sandbox
        self.process_id = process_id
        self._command = command
        self.send = channel.send
        self.receive = channel.receive
        """What it writes to stdout; None once it has ended."""

    @contextmanager
    def engaged(self) -> Iterator[None]:
        """The files that change meanwhile are put down to whoever is acting, as with a command of theirs."""
        self._sandbox.activity.started(self.process_id, self._command)
        with self._sandbox.link.open("services.engage", None, process_id=self.process_id):
            yield

    async def report(self, size: int) -> ProcessOutput:
        """The last `size` bytes of its stderr, and how it ended if it has."""
        processes = self._sandbox.processes
        written = (await processes.get(self.process_id)).stderr_size
        return await processes.output(self.process_id, (0, max(written - size, 0)), limit=size)

    async def fate(self) -> str:
        """For one that has stopped answering: "ended with exit code 1", and its last words."""
        report = await self.report(_LAST_WORDS)
        if report.exit_code is None:
            return "does not answer"
        if not report.exit_code:
            return "ended with exit code 0"
        why = "; ".join(filter(None, [report.cause, report.hint]))
        ended = f"ended with exit code {report.exit_code}" + (f" ({why})" if why else "")
        return f"{ended}: {said}" if (said := report.stderr.strip()) else ended


@asynccontextmanager
async def open_service(
    sandbox: Sandbox,
    command: str,
    *,
    cwd: str,
    env: Mapping[str, str],
    inherits: Collection[str] | None = None,
    pauses: bool = False,
) -> AsyncIterator[Service]:
    """Leaving the block ends it, with all that it started. If it `pauses`, it does so as commands do.

    It has the workspace's variables, or only those that `inherits` names.
    """
    theirs = {
        name: value for name, value in sandbox.processes.env.items() if inherits is None or name in inherits
    }
    process_id = new_process_id()
    with sandbox.link.open(
        "services.run",
        process_id=process_id,
        command=command,
        path=cwd,
        env=[theirs, env],
        pauses=pauses,
    ) as channel:
        await channel.message(Nothing)
        channel.patience_s = None
        yield Service(sandbox, process_id, command, channel)
