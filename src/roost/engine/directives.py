"""The tools with which a model directs its own run: `todo`, `switch_agent` and `delegate`."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated

from pydantic import Field

from roost.catalog.catalog import Agent, Catalog
from roost.engine.history import Entry
from roost.engine.roles import find_agent
from roost.engine.tickets import Ticket
from roost.errors import InvalidRequest
from roost.schema.base import Input
from roost.schema.events import AgentSwitched, Event, TodosChanged
from roost.schema.sessions import Run, Todo
from roost.schema.tools import ToolResult
from roost.tools.tool import AnyTool, Context, Tool

MAX_DEPTH = 3
DELEGATE = "delegate"

Delegate = Callable[[str, Agent, str], Awaitable[Run]]
"""From a call's id, a subagent and its task to the run, once that has ended."""

_directive = partial(Tool, repeatable=True, sandboxed=False)
_TODO = (
    "Keep a checklist for work of several steps; the user sees it. Each call replaces the whole list. "
    "Have one item in progress at a time, and mark it completed as soon as it is."
)
_SWITCH = "Hand this conversation to another agent, which goes on with its own instructions and tools."
_DELEGATE = (
    "Give a task to a subagent, and wait for its report. It works on the same files, and sees nothing of "
    "this conversation. Several calls in one reply run side by side."
)
_MARKS = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}


class TodoArguments(Input):
    todos: list[Todo] = Field(max_length=100)
    """The whole list."""


class SwitchArguments(Input):
    agent: str


class DelegateArguments(Input):
    agent: str
    task: Annotated[str, Field(pattern=r"\S", max_length=200_000)]
    """All that it needs to know, and what it should report."""


class Directives:
    """Those of one run."""

    def __init__(self, ticket: Ticket, catalog: Catalog, delegate: Delegate) -> None:
        self._ticket = ticket
        self._catalog = catalog
        self._delegate = delegate
        self._effects: dict[str, AgentSwitched | TodosChanged] = {}

    def tools(self, agent: Agent | None) -> list[AnyTool]:
        async def switch(context: Context, arguments: SwitchArguments) -> ToolResult:
            assert agent
            name = self._among(agent.switch, arguments.agent, delegated=bool(self._ticket.parent)).name
            self._effects[context.call_id] = AgentSwitched(**self._ticket.ids, agent=name)
            return ToolResult(ok=True, text=f"You are now the agent {name}, with its instructions and tools.")

        async def delegate(context: Context, arguments: DelegateArguments) -> ToolResult:
            assert agent
            subagent = self._among(agent.subagents, arguments.agent, delegated=True)
            return _report(await self._delegate(context.call_id, subagent, arguments.task))

        tools: list[AnyTool] = []
        if agent is None or agent.tools is None or "todo" in agent.tools:
            tools.append(_directive("todo", _TODO, TodoArguments, self._todo))
        if agent and agent.switch:
            tools.append(_directive("switch_agent", _SWITCH, SwitchArguments, switch))
        if agent and agent.subagents and len(self._ticket.lineage) <= MAX_DEPTH:
            tools.append(_directive(DELEGATE, _DELEGATE, DelegateArguments, delegate))
        return tools

    def applied(self, result: Entry) -> tuple[Entry, list[Event]]:
        """A call's result with what it has changed, so that both commit together."""
        match self._effects.pop(result.tool_call_id or "", None):
            case AgentSwitched(agent=name) as event if result.ok:
                return result.model_copy(update={"switch_to": name}), [event]
            case TodosChanged(todos=todos) as event if result.ok:
                return result.model_copy(update={"todos": todos}), [event]
            case _:
                return result, []

    async def _todo(self, context: Context, arguments: TodoArguments) -> ToolResult:
        self._effects[context.call_id] = TodosChanged(**self._ticket.ids, todos=arguments.todos)
        return ToolResult(ok=True, text=checklist(arguments.todos) or "The list is empty.")

    def _among(self, names: tuple[str, ...], name: str, *, delegated: bool) -> Agent:
        if name not in names:
            raise InvalidRequest(
                f"{name[:100]!r} is not among your choices", hint=f"they are {', '.join(names)}"
            )
        agent = find_agent(self._catalog, name, delegated=delegated)
        assert agent
        return agent


def checklist(todos: list[Todo]) -> str:
    return "\n".join(f"{_MARKS[each.status]} {each.content}" for each in todos)


def _report(run: Run) -> ToolResult:
    if run.status == "completed":
        return ToolResult(ok=True, text=run.output or "(it said nothing)")
    cause = f"failed: {run.error.message}" if run.error else "was cancelled"
    return ToolResult(ok=False, text=f"The subagent {cause}. What it has changed so far stays.")
