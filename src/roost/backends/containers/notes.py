"""What must be known of a workspace after a crash, and before the database is open."""

from pathlib import Path
from typing import Generic, TypeVar

import anyio
from pydantic import BaseModel

from roost.datadir import write_private

Note = TypeVar("Note", bound=BaseModel)


class Notes(Generic[Note]):
    """A file for each workspace. They are few and small, so all are also held in memory."""

    def __init__(self, folder: Path, kind: type[Note]) -> None:
        """This blocks."""
        self._folder = folder
        self.all = {file.stem: kind.model_validate_json(file.read_bytes()) for file in folder.glob("*.json")}

    async def put(self, workspace_id: str, note: Note | None) -> None:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(self._write, self._folder / f"{workspace_id}.json", note)
        if note is None:
            self.all.pop(workspace_id, None)
        else:
            self.all[workspace_id] = note

    def _write(self, file: Path, note: Note | None) -> None:
        if note is None:
            file.unlink(missing_ok=True)
        else:
            self._folder.mkdir(parents=True, exist_ok=True)
            write_private(file, note.model_dump_json())
