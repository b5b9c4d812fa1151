"""From files to a catalog. Both roots are read, and where they name the same thing `.roost` wins."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Generic, TypeVar

from roost.catalog import instructions
from roost.catalog.actions import Action, read_action
from roost.catalog.agents import Agent, agent_name, read_agent
from roost.catalog.contents import MAX_MEMORY, MEMORY, Catalog
from roost.catalog.documents import Broken
from roost.catalog.hooks import read_hook
from roost.catalog.mcp_servers import DeclaredServer, read_servers
from roost.catalog.models import DEFAULT, ModelDefinition, follow, read_models
from roost.catalog.prompts import Prompts, PromptsFile, files_of, normal, read_prompts
from roost.catalog.settings import SettingsFile, read_settings
from roost.catalog.shapes import Budget, Report, suggestion
from roost.catalog.skills import FILE, DeclaredSkill, read_skill
from roost.catalog.sources import HARNESS, MAX_NAMED, MCP_JSON, ROOST, SKILL_FOLDERS, Source
from roost.schema.catalog import Problem
from roost.schema.hooks import Hook

T = TypeVar("T")

_MAX_PROBLEMS = 200
_MAX_MODELS = 200
_BUDGET_S = 5
_USUAL_AGENT = "default"


class _Named(Generic[T]):
    """Things of one kind, by name. The first file to claim a name keeps it."""

    def __init__(self) -> None:
        self.all: dict[str, T] = {}
        self.reports: dict[str, Report] = {}

    def claim(self, name: str, report: Report) -> bool:
        first = self.reports.setdefault(str(name), report)
        if first is not report:
            report.warn(f"{name[:80]} is taken from {first.source.path} instead", name)
        return first is report


class Assembly:
    def __init__(self, sources: Sequence[Source], named: Collection[str], env: Mapping[str, str]) -> None:
        """`named` are the files that were fetched because a prompt names them, and the `skill_dirs`."""
        self._sources = {source.path: source for source in sources}
        self._env = env
        self._reports: dict[str, list[Report]] = defaultdict(list)
        self.wanted: list[str] = []
        """What should be `named`. Unless all were fetched, the catalog is not to be used."""
        budget = Budget(_BUDGET_S)
        self._skill_folders = [
            *SKILL_FOLDERS,
            *(posixpath.dirname(each) for each in named if each.endswith("/")),
        ]
        # Of names that differ only in case, the usual spelling comes first.
        for source in sorted(
            sources, key=lambda each: (each.foreign, each.path != instructions.NAME, each.path)
        ):
            kind = _kind(source.path) if self._skill_rank(source.path) is None else "skills"
            if kind and (source.path not in named or kind in ("instructions", "memory", "skills", "folder")):
                self._reports[kind].append(Report(source, budget))

    def catalog(self) -> Catalog:
        for report in self._reports["folder"]:
            with report.attempt():
                report.text()
        files = [(read_settings(report), report) for report in self._reports["settings"]]
        given = {key: getattr(file, key) for file, _ in reversed(files) for key in file.model_fields_set}
        given["models"] = {name: alias for file, _ in reversed(files) for name, alias in file.models.items()}
        settings = SettingsFile.model_construct(**given)
        keeps_memory = settings.engine.workspace_memory.enabled
        found = next(
            (instructions.instructions_in(each.source) for each in self._reports["instructions"]), None
        )
        catalog = Catalog(
            instructions=found,
            memory=self._memory() if keeps_memory else "",
            memory_path=self._memory_path(),
            keeps_memory=keeps_memory,
            auto_compact=settings.engine.compact.enabled,
            models=self._models(),
            aliases=settings.models,
            actions=self._actions(),
            hooks=self._hooks(),
            mcp_servers=self._mcp_servers(),
            prompts=self._prompts(files),
        )
        agents, default = self._agents(catalog), settings.default_agent
        default = default and (_spelling(default, agents) or default)
        for file, report in files:
            if default and default not in agents and file.default_agent == settings.default_agent:
                with report.attempt():
                    raise Broken(f"default_agent: {_absent('agent', default, agents)}")
            for alias in file.models.values():
                _check_model(alias.ref, catalog, report)
        # By the files and not by `agents`: if this one is broken, the plain agent must not stand in for it.
        declared = [agent_name(report.source.path) for report in self._reports["agents"]]
        default = default or _spelling(_USUAL_AGENT, declared)
        self.wanted += dict.fromkeys(posixpath.join(normal(each), "") for each in settings.skill_dirs)
        skills = self._skills()  # last, so that they cannot use up the time for the rest
        return replace(
            catalog, agents=agents, default_agent=default, skills=skills, problems=self._problems(found)
        )

    def _problems(self, found: instructions.Instructions | None) -> list[Problem]:
        problems = [each for kind in self._reports.values() for report in kind for each in report.problems]
        if found and found.problem:
            level = "warning" if found.text else "error"
            problems.append(
                Problem.model_validate({"path": found.name, "message": found.problem, "level": level})
            )
        problems.sort(key=lambda each: (each.level, each.path, each.line or 0))
        return problems[:_MAX_PROBLEMS]

    def _memory_path(self) -> str:
        if reports := self._reports["memory"]:
            return reports[0].source.path
        roots = {path.split("/")[0].lower(): path.split("/")[0] for path in self._sources}
        return f"{roots.get(ROOST) or roots.get(HARNESS) or ROOST}/{MEMORY}"

    def _memory(self) -> str:
        for report in self._reports["memory"][:1]:
            with report.attempt():
                if len(text := report.text().strip()) <= MAX_MEMORY:
                    return text
                report.warn(f"it is cut after {MAX_MEMORY:,} of its {len(text):,} characters")
                return f"{text[:MAX_MEMORY]}\n[The rest is cut. Shorten the file.]"
        return ""

    def _models(self) -> dict[str, ModelDefinition]:
        models = _Named[ModelDefinition]()
        for report in self._reports["models"]:
            with report.attempt():
                if len(models.all) >= _MAX_MODELS:
                    raise Broken(f"{_MAX_MODELS} models are defined already")
                for name, model in list(read_models(report, self._env)):
                    if models.claim(name, report):
                        models.all[str(name)] = model
        return models.all

    def _actions(self) -> dict[str, Action]:
        actions = _Named[Action]()
        for report in self._reports["actions"]:
            with report.attempt():
                action = read_action(report)
                if actions.claim(action.tool_name, report):
                    actions.all[action.name] = action
        return actions.all

    def _hooks(self) -> tuple[Hook, ...]:
        hooks = _Named[Hook]()
        for report in self._reports["hooks"]:
            with report.attempt():
                hook = read_hook(report)
                if hooks.claim(hook.name, report):
                    hooks.all[hook.name] = hook
        return tuple(hooks.all.values())

    def _mcp_servers(self) -> dict[str, DeclaredServer]:
        servers = _Named[DeclaredServer]()
        for report in self._reports["tools"]:
            with report.attempt():
                for name, server in list(read_servers(report)):
                    if servers.claim(name, report):
                        servers.all[str(name)] = server
        return servers.all

    def _skills(self) -> dict[str, DeclaredSkill]:
        skills = _Named[DeclaredSkill]()
        seen = set()
        for report in sorted(
            self._reports["skills"], key=lambda each: self._skill_rank(each.source.path) or 0
        ):
            # Projects link or copy one skill into the folder of each program that they use.
            twin = report.source.path.split("/")[-2], report.source.data, report.source.problem
            if twin not in seen:
                seen.add(twin)
                with report.attempt():
                    skill = read_skill(report)
                    if skills.claim(skill.name, report):
                        skills.all[skill.name] = skill
        return skills.all

    def _skill_rank(self, path: str) -> int | None:
        """If it is a skill's file, the place of its folder among those that hold skills."""
        folder, name = posixpath.split(path.lower())
        holders = [each.lower() for each in self._skill_folders] if name == FILE.lower() else []
        return holders.index(holder) if (holder := posixpath.dirname(folder)) in holders else None

    def _prompts(self, settings: Iterable[tuple[SettingsFile, Report]]) -> Prompts:
        def candidates() -> Iterator[tuple[PromptsFile, Report]]:
            for report in self._reports["prompts"]:
                with report.attempt():
                    yield report.read(PromptsFile), report
            yield from ((file.system_prompt, report) for file, report in settings if file.system_prompt)

        for given, report in list(candidates())[:1]:
            self.wanted = sorted(set(files_of(given)))[:MAX_NAMED]
            with report.attempt():
                return read_prompts(given, report, self._text_of)
        return Prompts()

    def _text_of(self, path: str) -> str:
        return self._sources.get(path, Source(path, problem=f"only {MAX_NAMED} files may be named")).text()

    def _agents(self, catalog: Catalog) -> dict[str, Agent]:
        agents = _Named[Agent]()
        for report in self._reports["agents"]:
            # The name is claimed first, so that no other file stands in for one that is broken.
            if agents.claim(name := agent_name(report.source.path), report):
                with report.attempt():
                    agents.all[name] = read_agent(report)
        return {
            name: _linked(each, agents.all, catalog, agents.reports[name])
            for name, each in agents.all.items()
        }


def _kind(path: str) -> str | None:
    if path.endswith("/"):
        return "folder"
    match path.lower().split("/"):
        case ["agents.md"]:
            return "instructions"
        case [name] if name == MCP_JSON:
            return "tools"
        case [root, entry, *_] if root in (ROOST, HARNESS):
            return entry.partition(".")[0]
    return None


def _linked(agent: Agent, agents: Mapping[str, Agent], catalog: Catalog, report: Report) -> Agent:
    """`agent`, naming only what exists."""

    def existing(kind: str, names: Iterable[str], known: Collection[str]) -> tuple[str, ...]:
        found = []
        for name in names:
            if spelt := _spelling(name, known):
                found.append(spelt)
            elif not report.full:
                report.warn(_absent(kind, name, known), name)
        return tuple(dict.fromkeys(found))

    if agent.model:
        _check_model(agent.model, catalog, report)
    inherited = follow(agent.model or "", catalog.aliases)[1]
    actions = agent.actions and frozenset(existing("action", sorted(agent.actions), catalog.actions))
    return replace(
        agent,
        model=None if agent.model == "inherit" else agent.model,
        temperature=inherited if agent.temperature is None else agent.temperature,
        actions=actions,
        switch=existing("agent", agent.switch, agents),
        subagents=existing("agent", agent.subagents, agents),
    )


def _check_model(ref: str, catalog: Catalog, report: Report) -> None:
    found = catalog.model(ref)
    if isinstance(found, str) and found != DEFAULT and ":" not in found and not report.full:
        report.warn(_absent("model", found, [*catalog.models, *(set(catalog.aliases) - {found})]))


def _spelling(name: str, known: Collection[str]) -> str | None:
    return (
        str(name) if name in known else next((each for each in known if each.lower() == name.lower()), None)
    )


def _absent(kind: str, name: str, known: Iterable[str]) -> str:
    return f"there is no usable {kind} {name[:80]!r}{suggestion(name, known)}"
