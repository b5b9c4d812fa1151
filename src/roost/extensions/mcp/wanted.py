"""Which servers a workspace has, with their definitions filled in."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from typing import Literal

from roost.catalog.catalog import Catalog
from roost.errors import RoostError
from roost.extensions.mcp.registry import Registry
from roost.extensions.mcp.tools import prefix_of
from roost.extensions.mcp.variables import filled
from roost.extensions.offers import absent
from roost.masking import mask
from roost.sandbox.sandbox import Sandbox
from roost.schema.catalog import Problem
from roost.schema.extensions import Extensions, bound
from roost.schema.mcp_servers import McpServerDefinition

_SETTING = "settings.extensions.mcp_servers"


@dataclass(frozen=True)
class Wanted:
    """A server is started anew when this changes."""

    name: str
    source: Literal["workspace", "server"]
    definition: McpServerDefinition = field(repr=False)
    inherited: Mapping[str, str] = field(repr=False)
    """The workspace's variables, if it runs in the sandbox."""
    fault: str | None
    """Why the definition could not be filled in."""
    path: str = field(compare=False)
    line: int | None = field(compare=False)

    def offers(self, tool: str) -> bool:
        include, exclude = self.definition.include, self.definition.exclude
        included = include is None or any(fnmatchcase(tool, each) for each in include)
        return included and not any(fnmatchcase(tool, each) for each in exclude)

    def problem(self, message: str, level: Literal["error", "warning"] = "error") -> Problem:
        return Problem(path=self.path, line=self.line, message=message, level=level)


def wanted_in(
    sandbox: Sandbox, catalog: Catalog, extensions: Extensions, registry: Registry, plugins: Collection[str]
) -> tuple[dict[str, Wanted], list[Problem]]:
    """A file cannot take the place of what the operator has bound, whose name rules may trust."""
    binding = extensions.mcp_servers
    problems = absent("mcp_servers", binding, registry.all)
    wanted = {}
    for name in bound(binding, registry.all):
        wanted[name] = _wanted(sandbox, name, registry.all[name].definition, _SETTING, None, registry)
    taken = {prefix_of(name).lower() for name in wanted}  # as approval rules compare them
    for name, declared in catalog.mcp_servers.items():
        own = _wanted(sandbox, name, declared.definition, declared.path, declared.line, None)
        if prefix_of(name).lower() in taken or wanted.setdefault(name, own) is not own:
            problems.append(own.problem(f"{name} is left out, since a bound server has that name"))
    taken = {prefix_of(name).lower() for name in bound(extensions.plugins, plugins)}
    for name in [each for each in wanted if prefix_of(each).lower() in taken]:
        problems.append(wanted.pop(name).problem(f"{name} is left out, since a bound plugin has that name"))
    return dict(sorted(wanted.items())), problems


def _wanted(
    sandbox: Sandbox,
    name: str,
    definition: McpServerDefinition,
    path: str,
    line: int | None,
    registry: Registry | None,
) -> Wanted:
    env, paths, fault = sandbox.processes.env, sandbox.paths, None
    places = {"HOME": paths.home} | dict.fromkeys(("workspaceFolder", "CLAUDE_PROJECT_DIR"), paths.workspace)
    secret = partial(registry.vault.value, named_by="it") if registry else None
    try:
        definition = filled(definition, {**places, **env}, secret)
    except RoostError as error:
        fault = mask(str(error))
    source: Literal["workspace", "server"] = "server" if registry else "workspace"
    return Wanted(name, source, definition, env if definition.command else {}, fault, path, line)
