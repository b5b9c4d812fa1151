"""The service filesystem.Filesystem."""

from contextlib import suppress

from fastapi import APIRouter

from roost.api.e2b.envd import messages as m
from roost.api.e2b.envd.connect import Call, Emit, Service
from roost.errors import AlreadyExists, InvalidPath, PathNotFound
from roost.sandbox import details
from roost.sandbox.details import Action, Details, Notice
from roost.sandbox.sandbox import Sandbox
from roost.schema.files import EntryType

METADATA = "user.e2b."
"""The extended attributes that hold a file's metadata."""

router = APIRouter()
service = Service(router, "filesystem.Filesystem")

_TYPES: dict[EntryType, m.FileType] = {
    "file": "FILE_TYPE_FILE",
    "directory": "FILE_TYPE_DIRECTORY",
    "symlink": "FILE_TYPE_SYMLINK",
    "other": "FILE_TYPE_UNSPECIFIED",
}
_EVENTS: dict[Action, m.EventType] = {
    "created": "EVENT_TYPE_CREATE",
    "written": "EVENT_TYPE_WRITE",
    "touched": "EVENT_TYPE_CHMOD",
    "moved": "EVENT_TYPE_RENAME",
    "deleted": "EVENT_TYPE_REMOVE",
}


@service.unary("Stat", m.PathRequest)
async def stat(call: Call, request: m.PathRequest) -> m.EntryResponse:
    async with call.use() as sandbox:
        return await _described(sandbox, call.locate(request.path))


@service.unary("MakeDir", m.PathRequest)
async def make_dir(call: Call, request: m.PathRequest) -> m.EntryResponse:
    async with call.use() as sandbox:
        path = call.locate(request.path)
        with suppress(PathNotFound):
            if (found := await sandbox.files.stat(path)).type == "directory":
                raise AlreadyExists(f"{found.path} already exists")
            raise InvalidPath(f"{found.path} exists, and is not a folder", hint="choose another name")
        await sandbox.files.mkdir(path)
        return await _described(sandbox, path)


@service.unary("Move", m.MoveRequest)
async def move(call: Call, request: m.MoveRequest) -> m.EntryResponse:
    async with call.use() as sandbox:
        destination = call.locate(request.destination)
        await sandbox.files.move(call.locate(request.source), destination, overwrite=True)
        return await _described(sandbox, destination)


@service.unary("ListDir", m.ListDirRequest)
async def list_dir(call: Call, request: m.ListDirRequest) -> m.ListDirResponse:
    async with call.use() as sandbox:
        found = await details.walk(sandbox, call.locate(request.path), request.depth or 1, METADATA)
    return m.ListDirResponse(entries=[*map(_entry, found)])


@service.unary("Remove", m.PathRequest)
async def remove(call: Call, request: m.PathRequest) -> m.Message:
    async with call.use() as sandbox:
        with suppress(PathNotFound):
            await sandbox.files.delete(call.locate(request.path), recursive=True)
    return m.Message()


@service.streaming_out("WatchDir", m.WatchRequest, m.WatchDirResponse(keepalive=m.Message()))
async def watch_dir(call: Call, request: m.WatchRequest, emit: Emit) -> None:
    prefix = METADATA if request.include_entry else None
    async with (
        call.use() as sandbox,
        details.follow(
            sandbox, call.locate(request.path), recursive=request.recursive, prefix=prefix
        ) as wait,
    ):
        await emit(m.WatchDirResponse(start=m.Message()))
        while True:
            await emit(m.WatchDirResponse(filesystem=_event(await wait())))


@service.unary("CreateWatcher", m.WatchRequest)
async def create_watcher(call: Call, request: m.WatchRequest) -> m.Watcher:
    prefix = METADATA if request.include_entry else None
    async with call.use() as sandbox:
        path = call.locate(request.path)
        return m.Watcher(
            watcher_id=await details.keep_watcher(sandbox, path, recursive=request.recursive, prefix=prefix)
        )


@service.unary("GetWatcherEvents", m.Watcher)
async def get_watcher_events(call: Call, request: m.Watcher) -> m.WatcherEvents:
    async with call.use() as sandbox:
        return m.WatcherEvents(events=[*map(_event, await details.take_notices(sandbox, request.watcher_id))])


@service.unary("RemoveWatcher", m.Watcher)
async def remove_watcher(call: Call, request: m.Watcher) -> m.Message:
    async with call.use() as sandbox:
        await details.drop_watcher(sandbox, request.watcher_id)
    return m.Message()


async def _described(sandbox: Sandbox, path: str) -> m.EntryResponse:
    return m.EntryResponse(entry=_entry(await details.describe(sandbox, path, METADATA)))


def _entry(found: Details) -> m.EntryInfo:
    """A symlink has the type and mode of what it leads to."""
    end = found.leads_to or found
    return m.EntryInfo(
        name=found.name,
        type=_TYPES[end.type],
        path=found.path,
        size=found.size,
        mode=end.mode & 0o777,
        permissions=found.permissions,
        owner=found.owner,
        group=found.group,
        modified_time=found.modified_at,
        symlink_target=found.leads_to.path if found.leads_to else found.target,
        metadata=found.attributes,
    )


def _event(notice: Notice) -> m.FilesystemEvent:
    entry = _entry(notice.entry) if notice.entry else None
    return m.FilesystemEvent(name=notice.name, type=_EVENTS[notice.action], entry=entry)
