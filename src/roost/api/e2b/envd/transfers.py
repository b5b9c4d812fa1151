"""Downloads and uploads."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from fastapi import APIRouter
from python_multipart.multipart import parse_options_header
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from roost.api.e2b.envd.bodies import Form, gunzipped
from roost.api.e2b.envd.caller import Caller
from roost.api.e2b.envd.filesystem import METADATA
from roost.api.e2b.target import Aimed
from roost.api.rest.downloads import file_body
from roost.api.rest.streams import Body, Streamed
from roost.errors import InvalidPath, InvalidRequest, TooLarge
from roost.sandbox.files import Attributes, Content

router = APIRouter()

_METADATA_HEADER = b"x-metadata-"
_MAX_FILES = 10_000
_MAX_PATH = 4096


@router.get("/files")
async def download(target: Aimed, request: Request) -> Response:
    caller, header = Caller(target, request.query_params.get("username", "")), request.headers.get
    path = caller.locate(_checked(request.query_params.get("path", "")))
    conditions = header("if-match"), header("if-none-match"), header("if-range")

    @asynccontextmanager
    async def body() -> AsyncIterator[Body]:
        async with (
            caller.use() as sandbox,
            file_body(sandbox.files, path, header("range", ""), *conditions) as found,
        ):
            yield found

    return Streamed(body())


@router.post("/files")
async def upload(target: Aimed, request: Request) -> Response:
    """Each file is written whole or not at all. With `path`, which a signature needs, no other is touched."""
    caller, path = Caller(target, request.query_params.get("username", "")), request.query_params.get("path")
    kind, options = parse_options_header(request.headers.get("content-type"))
    metadata, written = _metadata(request), list[object]()

    async def write(name: str, content: Content) -> None:
        place = caller.locate(_checked(name))
        entry = await sandbox.files.write(place, content, attributes=Attributes(METADATA, metadata))
        extra = {"metadata": metadata} if metadata else {}
        written.append({"name": entry.name, "path": entry.path, "type": "file", **extra})

    async with caller.use() as sandbox, _decoded(request) as chunks:
        if kind == b"application/octet-stream":
            await write(path or "", chunks)
        elif kind == b"multipart/form-data" and options.get(b"boundary"):
            form = Form(chunks, options[b"boundary"])
            while (filename := await form.next_file()) is not None:
                if path and written:
                    raise InvalidRequest(
                        "`path` names one file, and the body has more", hint="the first was written"
                    )
                if len(written) == _MAX_FILES:
                    raise TooLarge(f"the body has over {_MAX_FILES} files", hint="send the rest in another")
                await write(path or filename, form)
        else:
            raise InvalidRequest("the body must be multipart/form-data or application/octet-stream")
    return JSONResponse(written)


@asynccontextmanager
async def _decoded(request: Request) -> AsyncIterator[AsyncIterator[bytes]]:
    encoding = request.headers.get("content-encoding", "identity").strip().lower()
    if encoding not in ("identity", "gzip"):
        raise InvalidRequest(f"the body is encoded as {encoding[:100]!r}", hint="use gzip, or no encoding")
    async with aclosing(request.stream()) as raw, aclosing(gunzipped(raw)) as inflated:
        yield inflated if encoding == "gzip" else raw


def _checked(path: str) -> str:
    if not 0 < len(path) <= _MAX_PATH or "\0" in path:
        raise InvalidPath(
            f"a file needs a path of 1 to {_MAX_PATH} characters, without NUL", hint="give it as `path`"
        )
    return path


def _metadata(request: Request) -> dict[str, str]:
    try:
        return {
            name.removeprefix(_METADATA_HEADER).decode(): value.decode()
            for name, value in request.headers.raw
            if name.startswith(_METADATA_HEADER) and name != _METADATA_HEADER
        }
    except UnicodeDecodeError:
        raise InvalidRequest("a file's metadata must be UTF-8") from None
