"""A workspace's knowledge, in the plugins that it binds and that are knowledge bases."""

import base64
import io
from collections.abc import AsyncIterable, Sequence
from itertools import chain, zip_longest
from typing import TYPE_CHECKING

import anyio
from pydantic import Field

from roost.errors import InvalidRequest, NotFound, RoostError, TooLarge
from roost.extensions.plugins import manifest
from roost.extensions.plugins.plugins import Plugins
from roost.guest.sniffing import sniff
from roost.sandbox.text import TextFormat
from roost.schema.base import Input, Model, Page
from roost.schema.knowledge import MAX_DOCUMENT_BYTES, MAX_PASSAGES, Document, KnowledgeQuery, Passage
from roost.schema.tools import ToolResult
from roost.schema.workspaces import Workspace
from roost.tools.tool import AnyTool, Context, Tool
from roost.workspaces.records import Workspaces

if TYPE_CHECKING:
    from roost.extensions.plugins.installed import Installed

TOOL = "search_knowledge"
_DESCRIPTION = (
    "Search the documents that were put into this workspace's knowledge base; they are not among its files. "
    "It returns the best passages, each under its source: name those sources when you answer. "
    "If nothing fits, try other words, in the documents' language."
)


class _Search(Input):
    query: KnowledgeQuery
    """Words or a question, without operators."""
    limit: int = Field(5, ge=1, le=MAX_PASSAGES)
    """How many passages."""


class _Deletion(Model):
    deleted: bool


class Knowledge:
    """Where `plugin` is None, it is the one knowledge base that the workspace binds; for a search, all."""

    def __init__(self, plugins: Plugins, workspaces: Workspaces) -> None:
        self._plugins = plugins
        self._workspaces = workspaces

    async def ingest(
        self, ref: str, plugin: str | None, source: str, content: AsyncIterable[bytes], *, shared: bool
    ) -> Document:
        workspace, base = await self._one(ref, plugin)
        data = bytearray()
        async for chunk in content:
            data += chunk
            check_size(source, len(data))
        packed = await anyio.to_thread.run_sync(_packed, data)
        return await base.ask(Document, manifest.INGEST, workspace, source=source, shared=shared, **packed)

    async def documents(self, ref: str, plugin: str | None, cursor: str | None, limit: int) -> Page[Document]:
        workspace, base = await self._one(ref, plugin)
        return await base.ask(Page[Document], manifest.LIST, workspace, cursor=cursor or "", limit=limit)

    async def delete(self, ref: str, plugin: str | None, source: str) -> None:
        workspace, base = await self._one(ref, plugin)
        if not (await base.ask(_Deletion, manifest.DELETE, workspace, source=source)).deleted:
            raise NotFound(
                f"the workspace has no document {source!r}",
                hint="`roost knowledge list` shows those that it has",
            )

    async def search(self, ref: str, plugin: str | None, query: str, limit: int) -> list[Passage]:
        workspace = await self._workspaces.get(ref)
        found = [await _search(base, workspace, query, limit) for base in self._bases(workspace, plugin)]
        return _in_turns(found)[:limit]

    def tool(self, names: Sequence[str]) -> AnyTool:
        """`search_knowledge` over these plugins. One that is broken does not hide what the others find."""

        async def execute(context: Context, arguments: _Search) -> ToolResult:
            workspace, found, failures = await self._workspaces.get(context.sandbox_id), [], []
            for name in names:
                try:
                    found.append(
                        await _search(self._plugins.get(name), workspace, arguments.query, arguments.limit)
                    )
                except RoostError as error:
                    failures.append(error)
            if not found:
                raise failures[0]
            passages = _in_turns(found)[: arguments.limit]
            parts = [f"[{number}] {each.citation}\n{each.text}" for number, each in enumerate(passages, 1)]
            remarks = [f"[not all was searched: {error.message}]" for error in failures]
            return ToolResult(
                ok=True,
                text="\n\n".join([*(parts or ["No passage fits that query."]), *remarks]),
                data={"passages": [each.model_dump() for each in passages]},
            )

        return Tool(TOOL, _DESCRIPTION, _Search, execute, read_only=True, sandboxed=False)

    async def _one(self, ref: str, plugin: str | None) -> tuple[Workspace, "Installed"]:
        workspace = await self._workspaces.get(ref)
        if len(bases := self._bases(workspace, plugin)) > 1:
            names = ", ".join(each.name for each in bases)
            raise InvalidRequest(
                f"the workspace binds several knowledge bases: {names}", hint="name the plugin"
            )
        return workspace, bases[0]

    def _bases(self, workspace: Workspace, plugin: str | None) -> list["Installed"]:
        bases = [each for each in self._plugins.bound_by(workspace) if each.record.manifest.knowledge]
        if bases := [each for each in bases if plugin in (None, each.name)]:
            return [each for each in bases if each.record.enabled] or bases
        name = (plugin or "knowledge")[:80]
        raise NotFound(
            f"the workspace {workspace.name} binds no knowledge base{f' called {name}' if plugin else ''}",
            hint=f"`roost plugin install {name}`, then `roost ws set WS extensions.plugins={name}`",
        )


def check_size(source: str, size: int) -> None:
    if size > MAX_DOCUMENT_BYTES:
        raise TooLarge(f"{source} is over {MAX_DOCUMENT_BYTES // 2**20} MiB", hint="ingest it in parts")


def _packed(data: bytearray) -> dict[str, str | None]:
    """With the encoding, so that every knowledge base reads a text as the tools do."""
    sniffed = sniff(io.BytesIO(data))
    encoding = None if sniffed.kind == "binary" else TextFormat.detected(sniffed).encoding
    return {"content": base64.b64encode(data).decode(), "encoding": encoding}


async def _search(base: "Installed", workspace: Workspace, query: str, limit: int) -> list[Passage]:
    found = await base.ask(Page[Passage], manifest.SEARCH, workspace, query=query, limit=limit)
    return [each.model_copy(update={"plugin": base.name}) for each in found.items]


def _in_turns(rankings: Sequence[Sequence[Passage]]) -> list[Passage]:
    """The scores of different knowledge bases cannot be compared."""
    return [each for each in chain.from_iterable(zip_longest(*rankings)) if each]
