"""What each kind of file means, however it was typed, and what is said of one that is wrong."""

import codecs

import pytest

from roost.catalog.assembly import Assembly
from roost.catalog.catalog import ModelDefinition
from roost.catalog.contents import MAX_MEMORY
from roost.catalog.sources import Source

PLAN = """\
---
description: Plans the café's menu
mode: all
model: careful
tools:
  native:
    - Read
    - grep
  actions: [menu.print]
switch: [build]
policy:
  max_steps: 7
---
Plan, naïve or not.
"""
PROJECT = {
    ".roost/settings.yaml": "default_agent: plan\nmodels:\n  careful:\n    ref: main\n    temperature: 0.1\n",
    ".roost/agents/plan.md": PLAN,
    ".roost/agents/build.md": "---\ndescription: Builds\n---\nBuild.",
    ".roost/models/own.yaml": "main:\n  provider: openai\n  name: 4.10\n  key: ${env.KEY}\n",
    ".roost/actions/print/ACTION.yaml": "name: menu.print\ndescription: Prints\nentry:\n  command: true\n",
    ".roost/hooks/guard.yaml": "events: [before_tool]\nmatcher: exec\nhandler:\n  command: ./guard\n",
    ".roost/memory/MEMORY.md": "No nuts.\n",
    "AGENTS.md": "Be brief.\n",
}


def catalog_of(files, **env):
    sources = [
        Source(path, data if isinstance(data, bytes) else data.encode()) for path, data in files.items()
    ]
    return Assembly(sources, (), {"KEY": "sk-own"} | env).catalog()


def meaning(catalog):
    actions = [(each.name, each.description, each.command) for each in catalog.actions.values()]
    return catalog.default_agent, catalog.agents, catalog.models, catalog.hooks, actions, catalog.problems


def prompt(catalog, agent=None, model="default"):
    return catalog.compose(catalog.agents.get(agent), model=model, base="BASE", environment="WHERE")


def test_a_project_is_read():
    catalog = catalog_of(PROJECT)
    plan, build = catalog.agents["plan"], catalog.agents["build"]
    assert (catalog.default_agent, catalog.problems) == ("plan", [])
    assert (plan.mode, plan.prompt, plan.temperature) == ("all", "Plan, naïve or not.", 0.1)
    assert (plan.tools, plan.actions, plan.switch) == ({"read", "grep"}, {"menu.print"}, ("build",))
    assert (plan.policy.max_steps, plan.policy.max_tokens, build.tools, build.actions) == (
        7,
        None,
        None,
        None,
    )
    assert catalog.model(plan.model) == ModelDefinition("openai", "4.10", key="sk-own")
    assert "sk-own" not in repr(catalog)


SAVED = {
    "bom-crlf": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r"),
    "utf-16": lambda text: text.encode("utf-16"),
    "cp1252": lambda text: text.encode("cp1252"),
    "tabs": lambda text: text.replace("\n    ", "\n\t\t").replace("\n  ", "\n\t"),
    "some-tabs": lambda text: text.replace("\n  n", "\n\tn"),
    "no-break-spaces": lambda text: text.replace("  ", "\xa0\xa0"),
    "blank-lines-first": lambda text: "\n\n" + text,
    "trailing-spaces": lambda text: text.replace("\n", "  \n"),
    "other-cases": lambda text: text.replace("tools:", "Tools:").replace("max_steps", "maxSteps"),
    "commas": lambda text: text.replace("\n    - Read\n    - grep", " READ, Grep"),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_it_means_the_same_however_it_was_saved(save):
    saved = {path: save(text) for path, text in PROJECT.items()}
    assert meaning(catalog_of(saved)) == meaning(catalog_of(PROJECT))


@pytest.mark.parametrize(
    "typed",
    ["Use when: it's late", "Examples:", "*Always* first", "[beta] new", "`ls`: lists", "One\n  two: 2"],
)
def test_prose_needs_no_quotes(typed):
    catalog = catalog_of({".roost/agents/a.md": f"---\ndescription: {typed}\ntools: Read\n---\nHi"})
    assert (catalog.agents["a"].description, catalog.agents["a"].tools) == (" ".join(typed.split()), {"read"})


def test_a_negated_command_keeps_its_sign():
    hook = "events: before_tool\nhandler:\n  command: ! grep -q password\n"
    catalog = catalog_of({".roost/hooks/h.yaml": hook, ".roost/actions/a/ACTION.yaml": "entry: ! test -e x"})
    assert catalog.hooks[0].handler.command == "! grep -q password"
    assert (catalog.actions, catalog.problems[0].line) == ({}, 1)
    assert "needs quotes" in catalog.problems[0].message


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("---\ntools: [Read\n---\nHi", 2, "not valid YAML"),
        ("\n", None, "empty"),
        ("---\ntools: [Read]\nHi", 1, "not closed"),
        ("# Plan\n---\ntools: [Read]\n---\nHi", 3, "must come first"),
        ("---\nmode: all\ntool: [Read]\n---\nHi", 3, "did you mean tools?"),
        ("---\ntools:\n  nativ: [Read]\n---\nHi", 3, "did you mean native?"),
        ("---\ntools:\n  Write: false\n---\nHi", 3, "native"),
        ("---\ntools:\nnative: [Read]\n---\nHi", 3, "native"),
        ("---\ndisallowedTools: [Bash]\n---\nHi", 2, "tools"),
        ("---\ntools: [Read]\ntools: [Bash]\n---\nHi", 3, "twice"),
        ("---\npolicy:\n  max_steps: many\n---\nHi", 3, "policy.max_steps"),
    ],
)
def test_a_broken_agent_is_absent_rather_than_unrestricted(text, line, cause):
    catalog = catalog_of(PROJECT | {".roost/agents/plan.md": text, ".openharness/agents/plan.md": "Other"})
    [problem] = [each for each in catalog.problems if each.path == ".roost/agents/plan.md"]
    assert (problem.level, problem.line) == ("error", line)
    assert cause in problem.message
    assert (catalog.default_agent, list(catalog.agents)) == ("plan", ["build"])


def test_broken_settings_still_name_the_default_agent():
    catalog = catalog_of(PROJECT | {".roost/settings.yaml": "default_agent: plan\nmodels: [\n"})
    assert (catalog.default_agent, catalog.problems[0].path) == ("plan", ".roost/settings.yaml")


@pytest.mark.parametrize("name", ["default", "Default"])
@pytest.mark.parametrize("key", ["tools", "tool"], ids=["sound", "broken"])
def test_the_agent_called_default_is_the_default_even_when_broken(name, key):
    files = {f".roost/agents/{name}.md": f"---\n{key}: [Read]\n---\nHi", ".roost/settings.yaml": "models: {}"}
    catalog = catalog_of(files)
    assert (catalog.default_agent, len(catalog.problems)) == (name, key == "tool")
    assert (
        catalog_of(PROJECT | files | {".roost/settings.yaml": "default_agent: plan"}).default_agent == "plan"
    )


def test_unknown_names_warn_and_suggest():
    text = "---\ndescriptoin: x\ntools: [Read, Grpe]\nswitch: [biuld]\nmodel: mian\n---\nHi"
    catalog = catalog_of(PROJECT | {".roost/agents/plan.md": text})
    found = [(each.level, each.line, each.message.split()[-1].lower()) for each in catalog.problems]
    near = [(None, "main?"), (2, "description?"), (3, "grep?"), (4, "build?")]
    assert found == [("warning", *each) for each in near]
    assert (catalog.agents["plan"].tools, catalog.agents["plan"].switch) == ({"read"}, ())


BOMBS = {
    "aliases": "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(28)),
    "depth": "[" * 100_000,
    "depth-by-alias": "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(60)),
    "cycle": "a: &a [*a]",
    "size": "a: b\n" * 100_000,
    "object": "!!python/object/apply:os.getpid []",
    "binary": "\0\1\2",
    "control": "a: \x07",
    "escape": 'a: "\\ud800"',
}


@pytest.mark.parametrize("bomb", BOMBS.values(), ids=BOMBS)
def test_a_hostile_file_disables_only_itself(bomb):
    catalog = catalog_of(PROJECT | {".roost/hooks/bomb.yaml": bomb})
    assert meaning(catalog)[:-1] == meaning(catalog_of(PROJECT))[:-1]
    assert [(each.path, each.level) for each in catalog.problems] == [(".roost/hooks/bomb.yaml", "error")]


@pytest.mark.parametrize(
    ("path", "text", "cause"),
    [
        ("actions/todo/ACTION.yaml", "entry: ls", "built-in tool"),
        ("actions/tracker_.add/ACTION.yaml", "entry: ls", "for the tools of MCP servers"),
        ("actions/a/ACTION.yaml", "entry: ls\ninput_schema: {type: string}", "must be object"),
        ("actions/a/ACTION.yaml", "entry: ls\ninput_schema: {required: 1}", "required"),
        ("actions/a/ACTION.yaml", "entry: ls\ninput_schema: {$ref: 'file:///schema'}", "itself"),
        ("hooks/h.yaml", "events: befor_tool\nhandler: {command: ls}", "did you mean before_tool?"),
        ("hooks/h.yaml", "events: run_end\nmatcher: (\nhandler: {command: ls}", "regular expression"),
        ("hooks/h.yaml", "events: run_end\nmatcher: (\\pL{20}){9}\nhandler: {command: ls}", "repeats"),
        ("hooks/h.yaml", "events: run_end\nhandler: {type: prompt, prompt: Judge}", "'command', 'http'"),
        ("models/m.yaml", "m: {provider: openai, name: x, key: '${env.PATH}'}", "has no PATH"),
        ("models/m.yaml", "m: {provider: openai, name: x, base_url: 'http://a.test'}", "did you mean url?"),
        ("models/m.yaml", "m: {provider: openai, name: x, url: 'sk-secret'}", "http://"),
        ("prompts.yaml", "base: {inline: a, file: b}", "either"),
    ],
)
def test_what_cannot_work_is_left_out_with_its_cause(path, text, cause):
    catalog = catalog_of({f".roost/{path}": text})
    [problem] = catalog.problems
    assert (problem.level, catalog.actions, catalog.hooks, catalog.models) == ("error", {}, (), {})
    assert cause in problem.message
    assert "sk-secret" not in problem.message


def test_models_are_found_by_alias_and_by_ref():
    aliases = "models: {a: b, b: workspace/main, theirs: platform/big, direct: 'openai:x', x: y, y: x}"
    catalog = catalog_of(PROJECT | {".roost/settings.yaml": aliases})
    assert {catalog.model(ref) for ref in ("a", "main", "workspace/main")} == {catalog.models["main"]}
    refs = ("theirs", "default", "direct", "x", "workspace/gone")
    assert [*map(catalog.model, refs)] == ["default", "default", "openai:x", "x", "workspace/gone"]


def test_the_prompt_has_its_segments_in_order():
    text = prompt(catalog_of(PROJECT), "plan")
    marks = ["BASE", "Plan, naïve", "- build: Builds", "- menu_print: Prints", "WHERE", "Be brief", "No nuts"]
    assert sorted(marks, key=text.index) == marks
    assert "later sessions" not in text
    assert "know in .roost/memory/MEMORY.md" in prompt(catalog_of(PROJECT), "build")


def test_prompts_can_leave_out_anything_but_the_environment_and_the_notes():
    prompts = """\
base: {inline: OWN}
llm_optimized: {providers: {openai: {inline: TERSE}}, models: {careful: {inline: SLOW}}}
compose: {order: [project_agents_md, llm_optimized, base], include_environment: false}
"""
    catalog = catalog_of(PROJECT | {".roost/prompts.yaml": prompts})
    assert "Be brief.\n\nSLOW\n\nOWN\n\nWHERE\n\n# Your notes" in prompt(catalog, "plan", "careful")
    assert "Be brief.\n\nTERSE\n\nOWN\n\nWHERE" in prompt(catalog, "build", "openai:other")
    assert "Plan, naïve" not in prompt(catalog, "plan")


def test_long_notes_are_cut_and_can_be_turned_off():
    notes = {".roost/memory/MEMORY.md": "规" * (MAX_MEMORY + 1)}
    assert (catalog_of(notes).memory.count("规"), len(catalog_of(notes).problems)) == (MAX_MEMORY, 1)
    off = {".roost/settings.yaml": "engine: {workspace_memory: {enabled: false}}"}
    assert prompt(catalog_of(notes | off)) == "BASE\n\nWHERE"


def test_an_open_agent_harness_project_keeps_its_meaning_beside_roosts_files():
    theirs = {
        ".openharness/settings.yaml": "default_agent: a\nruntime: r\nskill_dirs: [x]\n"
        "system_prompt: {base: OLD}",
        ".openharness/agents/a.md": "---\ncolor: red\nmodel: {alias: m}\nactions: []\n"
        "tools: {native: [Bash, TodoWrite], external: []}\n---\nHi",
        ".openharness/agents/bare.md": "Hi",
        ".openharness/models/m.yaml": "m: {provider: openai, name: x, metadata: {contextWindowTokens: 9000}}",
    }
    assert catalog_of(theirs).memory_path == ".openharness/memory/MEMORY.md"
    catalog = catalog_of(theirs | {".roost/settings.yaml": "models: {fast: m}"})
    agent = catalog.agents[catalog.default_agent]
    assert (agent.tools, agent.actions, catalog.problems) == ({"exec", "process", "todo"}, set(), [])
    assert catalog.agents["bare"].tools == set()
    assert catalog.model(agent.model).context_window == catalog.model("fast").context_window == 9000
    assert prompt(catalog).startswith("OLD")
