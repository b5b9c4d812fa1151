"""A knowledge base on SQLite's full-text search."""

import base64
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from typing import Any

import reading
import words
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS documents (
    id INTEGER PRIMARY KEY, workspace, source, size, shared, ingested_at, UNIQUE (workspace, source)
);
CREATE TABLE IF NOT EXISTS passages (
    id INTEGER PRIMARY KEY, document INTEGER REFERENCES documents ON DELETE CASCADE, location, text
);
CREATE INDEX IF NOT EXISTS by_document ON passages (document);
CREATE VIRTUAL TABLE IF NOT EXISTS terms USING fts5(words, tokenize = 'porter unicode61 remove_diacritics 2');
CREATE TRIGGER IF NOT EXISTS unindex AFTER DELETE ON passages BEGIN
    DELETE FROM terms WHERE rowid = old.id;
END;
"""
SEARCH = """
SELECT source, location, text, shared
FROM terms JOIN passages ON passages.id = terms.rowid JOIN documents ON documents.id = document
WHERE terms MATCH ? AND (workspace = ? OR shared) ORDER BY rank LIMIT ?
"""
LIST = """
SELECT source, size, shared, ingested_at FROM documents
WHERE workspace = ? AND source > ? ORDER BY source LIMIT ?
"""
DELETE = "DELETE FROM documents WHERE workspace = ? AND source = ?"

config = json.loads(os.environ["PLUGIN_CONFIG"])
server = MCPServer("knowledge")


@contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    """On a connection of its own, since each call has a thread."""
    with closing(sqlite3.connect(f"{os.environ['PLUGIN_DATA']}/knowledge.db", timeout=120)) as db, db:
        db.row_factory = sqlite3.Row
        db.execute("PRAGMA foreign_keys = ON")
        yield db


def workspace(ctx: Context) -> str:
    """Roost stamps each call, and no caller can choose the stamp."""
    return ctx.request_context.meta["roost/workspace"]["id"]


@server.tool()
def ingest(source: str, content: str, encoding: str | None, shared: bool, ctx: Context) -> dict[str, Any]:
    data = base64.b64decode(content)
    try:
        passages = list(reading.passages(data, encoding, config["passage_size"]))
    except ValueError as error:
        raise ToolError(str(error)) from error
    if not passages:
        raise ToolError("there is no text in it; if it is a scan, it needs OCR first")
    document = {
        "source": source,
        "size": len(data),
        "shared": shared,
        "ingested_at": datetime.now(UTC).isoformat(),
    }
    with transaction() as db:
        db.execute(DELETE, (workspace(ctx), source))
        row = db.execute(
            "INSERT INTO documents VALUES (NULL, ?, ?, ?, ?, ?)", (workspace(ctx), *document.values())
        )
        for location, text in passages:
            added = db.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?)", (row.lastrowid, location, text))
            db.execute(
                "INSERT INTO terms (rowid, words) VALUES (?, ?)", (added.lastrowid, words.indexed(text))
            )
    return document


@server.tool()
def search(query: str, limit: int, ctx: Context) -> dict[str, Any]:
    with transaction() as db:
        return {"items": [*map(dict, db.execute(SEARCH, (words.expression(query), workspace(ctx), limit)))]}


@server.tool()
def list_documents(cursor: str, limit: int, ctx: Context) -> dict[str, Any]:
    with transaction() as db:
        items = [*map(dict, db.execute(LIST, (workspace(ctx), cursor, limit)))]
    return {"items": items, "next_cursor": items[-1]["source"] if len(items) == limit else None}


@server.tool()
def delete_document(source: str, ctx: Context) -> dict[str, Any]:
    with transaction() as db:
        return {"deleted": db.execute(DELETE, (workspace(ctx), source)).rowcount > 0}


@server.tool()
def forget(ctx: Context) -> None:
    with transaction() as db:
        db.execute("DELETE FROM documents WHERE workspace = ?", (workspace(ctx),))


with transaction() as db:
    db.executescript(SCHEMA)
server.run()
