"""Sessions: their messages, runs and events."""

from contextlib import aclosing

from fastapi import APIRouter
from starlette.responses import Response

from roost.api.access.rules import needs
from roost.api.rest.params import DEFAULT_PAGE, After, Cursor, IdempotencyKey, Limit, Server, WantsStream
from roost.api.rest.streams import ALSO_STREAMS, sse
from roost.schema.base import Page
from roost.schema.events import Event
from roost.schema.sessions import (
    Accepted,
    Message,
    NewCompaction,
    NewMessage,
    NewSession,
    Rewind,
    Run,
    Session,
)
from roost.schema.snapshots import Rewound
from roost.worker.history import reverting

router = APIRouter(tags=["sessions"])

_PLAIN = NewSession()
_NO_FOCUS = NewCompaction()


@router.post("/workspaces/{workspace}/sessions", status_code=201)
@needs("execute")
async def create_session(
    server: Server, workspace: str, idempotency_key: IdempotencyKey = None, body: NewSession = _PLAIN
) -> Session:
    """Begin a conversation in a workspace."""
    workspace_id = await server.worker.id_of(workspace)
    return await server.engine.open_session(workspace_id, body, idempotency_key=idempotency_key)


@router.get("/workspaces/{workspace}/sessions")
@needs("read")
async def list_sessions(
    server: Server, workspace: str, cursor: Cursor = None, limit: Limit = DEFAULT_PAGE
) -> Page[Session]:
    """List a workspace's sessions, oldest first."""
    return await server.engine.sessions.page(await server.worker.id_of(workspace), cursor=cursor, limit=limit)


@router.get("/sessions/{session_id}")
@needs("read")
async def get_session(server: Server, session_id: str) -> Session:
    """Show a session."""
    return await server.engine.sessions.get(session_id)


@router.delete("/sessions/{session_id}", status_code=204)
@needs("execute")
async def delete_session(server: Server, session_id: str) -> None:
    """Cancel a session's runs and delete its history; the workspace's files and events stay."""
    await server.engine.delete_session(session_id)


@router.post("/sessions/{session_id}/messages", status_code=202)
@needs("execute")
async def send_message(
    server: Server, session_id: str, body: NewMessage, idempotency_key: IdempotencyKey = None
) -> Accepted:
    """Give the agent a message; `when_busy` says what becomes of the session's unfinished runs."""
    return await server.engine.send(session_id, body, idempotency_key=idempotency_key)


@router.post("/sessions/{session_id}/compact", status_code=202)
@needs("execute")
async def compact_session(
    server: Server, session_id: str, idempotency_key: IdempotencyKey = None, body: NewCompaction = _NO_FOCUS
) -> Accepted:
    """Queue a run that replaces what the model sees of the history with a summary, which is its output."""
    return await server.engine.intake.compaction(session_id, body, idempotency_key)


@router.post("/sessions/{session_id}/rewind")
@needs("execute", "write")
async def rewind_session(server: Server, session_id: str, body: Rewind) -> Rewound:
    """Take the files and the conversation back to before a run."""
    return await reverting.rewind(server.worker.copies, await server.engine.sessions.get(session_id), body)


@router.get("/sessions/{session_id}/messages")
@needs("read")
async def list_messages(
    server: Server, session_id: str, cursor: Cursor = None, limit: Limit = DEFAULT_PAGE
) -> Page[Message]:
    """List a session's history, run by run."""
    return await server.engine.sessions.messages(session_id, cursor=cursor, limit=limit)


@router.get("/sessions/{session_id}/runs")
@needs("read")
async def list_runs(
    server: Server, session_id: str, cursor: Cursor = None, limit: Limit = DEFAULT_PAGE
) -> Page[Run]:
    """List a session's runs, oldest first."""
    return await server.engine.runs.page(session_id, cursor=cursor, limit=limit)


@router.get("/sessions/{session_id}/events", response_model=Page[Event], responses=ALSO_STREAMS)
@needs("read")
async def session_events(
    server: Server,
    session_id: str,
    stream: WantsStream,
    after: After,
    limit: Limit = DEFAULT_PAGE,
) -> Page[Event] | Response:
    """Stream a session's events if `Accept` is `text/event-stream`, or else list a page of them."""
    session = await server.engine.sessions.get(session_id)
    if stream:
        return sse(aclosing(server.engine.sessions.follow(session, after=after)))
    found = await server.log.read(session.workspace_id, session_id=session.id, after=after, limit=limit + 1)
    return Page(items=found[:limit], next_cursor=str(found[limit - 1].seq) if len(found) > limit else None)
