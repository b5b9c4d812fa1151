"""The names of the built-in tools, here and in Open Agent Harness."""

from roost.catalog.shapes import folded

HARNESS_TOOLS = {
    "exec": "Bash",
    "read": "Read",
    "write": "Write",
    "edit": "Edit",
    "glob": "Glob",
    "grep": "Grep",
    "fetch": "WebFetch",
    "todo": "TodoWrite",
    "delegate": "SubAgent",
    "switch_agent": "AgentSwitch",
    "activate": "Skill",
}
TOOLS = (*HARNESS_TOOLS, "process", "search_knowledge", "browser", "computer")

_MEANINGS = (
    {folded(theirs): {ours} for ours, theirs in HARNESS_TOOLS.items()}
    | {folded(name): {name} for name in TOOLS}
    | {"bash": {"exec", "process"}}
)


def tools_named(name: str) -> set[str]:
    return _MEANINGS.get(folded(name), set())
