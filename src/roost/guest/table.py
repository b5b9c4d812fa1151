"""The sandbox's processes by id, with a bounded memory of those that have finished."""

from __future__ import annotations

from . import lineage, threads
from .faults import Fault

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .lean import Json
    from .process import Process

MAX_RUNNING = 256
_MAX_FINISHED = 64
_MAX_WEIGHT = 8 * 2**20


class ProcessTable:
    def __init__(self) -> None:
        self._lock = threads.Lock()
        self._all: dict[str, Process] = {}
        self._expected: dict[str, Json] = {}

    def get(self, process_id: str) -> Process:
        if found := self._all.get(process_id):
            return found
        raise Fault(
            "not_found",
            f"there is no process {process_id!r}",
            f"processes end with their sandbox, and only the last {_MAX_FINISHED} finished ones are kept",
        )

    def all(self) -> list[Process]:
        with self._lock:
            return list(self._all.values())

    def running(self) -> list[Process]:
        return [process for process in self.all() if process.running]

    def look(self) -> None:
        for process in self.running():
            process.look()

    def alive_since(self, moment: float) -> list[Json]:
        """Those that may have written anything since then."""
        self.look()
        with self._lock:
            known, expected = list(self._all.values()), list(self._expected.values())
        alive = [(each, each.as_suspect(moment)) for each in known if each.finished_at > moment]
        found = [suspect for each, suspect in alive if suspect["awaited"] or not each.service] + expected
        if any(suspect["awaited"] or suspect["stirred"] for suspect in found):
            return found
        # A service stirs whenever it answers or logs, so it is the last to be thought of.
        return found + [suspect for each, suspect in alive if each.service and suspect["stirred"]]

    def largest(self) -> Process | None:
        """The one with the most processes and threads."""
        return max(
            self.running(), key=lambda each: sum(map(lineage.threads, each.job.members())), default=None
        )

    def expect(self, suspect: Json) -> None:
        """Until `add` or `give_up`. A command can write before the thread that starts it has run again."""
        if len(self.running()) >= MAX_RUNNING:
            raise Fault("busy", f"{MAX_RUNNING} commands are running in this sandbox", "end some of them")
        with self._lock:
            self._expected[suspect["id"]] = suspect

    def give_up(self, process_id: str) -> None:
        with self._lock:
            self._expected.pop(process_id, None)

    def add(self, process: Process) -> None:
        with self._lock:
            self._all[process.id] = process
            del self._expected[process.id]

    def forget_some(self) -> None:
        """Foreground commands go first: whoever started those has had their result."""
        with self._lock:
            finished = sorted((p for p in self._all.values() if not p.running), key=lambda p: p.background)
            weight = sum(process.weight for process in finished)
            while len(finished) > _MAX_FINISHED or weight > _MAX_WEIGHT:
                oldest = self._all.pop(finished.pop(0).id)
                weight -= oldest.weight
                for output in oldest.outputs:
                    output.discard()
