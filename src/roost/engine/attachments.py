"""Files that come with a message. They go to the home, which keeps them out of the project's history."""

import base64
from collections.abc import Sequence

import anyio

from roost.engine.history import Entry
from roost.engine.transcript import Transcript
from roost.errors import RoostError
from roost.schema.sessions import Attachment, NewAttachment, Scope
from roost.schema.tools import Image
from roost.tools import images
from roost.worker.worker import Worker


def attach(entry: Entry, given: Sequence[NewAttachment], scope: Scope) -> Entry:
    listed = [
        Attachment(
            name=each.name,
            path=f"~/attachments/{entry.id}/{each.name}",
            size=len(each.base64.rstrip("=")) * 3 // 4,
        )
        for each in given
    ]
    content = [each.base64 for each in given]
    return entry.model_copy(
        update={"attachments": listed, "undelivered": content, "for_retry": content if scope == "run" else []}
    )


async def deliver(worker: Worker, transcript: Transcript) -> None:
    for entry in [each for each in transcript.own if each.undelivered]:
        shown = []
        for attachment, text in zip(entry.attachments, entry.undelivered, strict=True):
            content = base64.b64decode(text)
            async with worker.use(transcript.ticket.sandbox_id, patient=True) as sandbox:
                await sandbox.files.write(attachment.path, content)
            if media_type := images.media_type_of(content[:32]):
                try:
                    await anyio.to_thread.run_sync(images.measure, attachment.name, content, media_type)
                except RoostError as error:
                    await transcript.warn(f"the model has it only as a file, since {error.message}")
                else:
                    shown.append(Image(media_type=media_type, base64=text))
        await transcript.record(entry.model_copy(update={"undelivered": [], "images": shown}))
