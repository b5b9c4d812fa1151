import json

import pytest

from roost.catalog.assembly import Assembly
from roost.catalog.sources import Source
from roost.schema.spec import Spec

SERVER = {"command": "npx", "args": ["-y", "https://a.invalid/*x*/", "8080", "😀\t"], "env": {"DEBUG": "1"}}
CLEAN = json.dumps({"mcpServers": {"docs": SERVER}}, indent=2)


def read(data, path=".mcp.json"):
    catalog = Assembly([Source(path, data if isinstance(data, bytes) else data.encode())], [], {}).catalog()
    servers = {
        name: each.definition.model_dump(exclude_defaults=True) for name, each in catalog.mcp_servers.items()
    }
    return servers, [str(problem) for problem in catalog.problems]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("  ", "\t"),
        CLEAN.replace("/", "\\/"),
        CLEAN.replace('"8080"', "8080").replace('"1"', "1,"),
        CLEAN.replace('"docs": {', '/* the\nmanual */ "docs": { // it\'s "ours"'),
        CLEAN.replace("mcpServers", "servers"),
        CLEAN.replace('"npx"', '" npx "'),
        json.dumps({"docs": SERVER}, separators=(",", ":")),
        json.dumps({"mcpServers": {"docs": SERVER, "off": {"command": "x", "disabled": True}}}),
    ],
)
def test_it_loads_as_people_save_it(saved):
    assert read(saved) == ({"docs": SERVER}, [])


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"args": ["x"]}, "give either command"),
        ({"type": "sse", "url": "https://a.invalid"}, "type must be stdio or http"),
        ({"command": "x", "exclud": ["rm"]}, "did you mean exclude?"),
        ({"url": "https://a.invalid", "headers": {"A B": "c"}}, "not a header's name"),
        ("npx", "must be lines of"),
    ],
)
def test_a_broken_entry_disables_only_itself(entry, cause):
    servers, (problem,) = read(json.dumps({"mcpServers": {"bad": entry, "docs": SERVER}}, indent=2))
    assert list(servers) == ["docs"]
    assert problem.startswith(".mcp.json:")
    assert cause in problem


def test_as_many_as_a_spec_can_give_are_read():
    most = Spec.model_json_schema()["properties"]["mcp_servers"]["maxProperties"]
    servers, problems = read(json.dumps({"mcpServers": {f"s{n}": SERVER for n in range(most)}}))
    assert (len(servers), problems) == (most, [])


def test_open_agent_harness_declares_them_in_yaml():
    text = """
docs:
  command: node ./servers/docs/index.js
  environment: {TOKEN: "${secrets.TOKEN}"}
  timeout: 30000
  expose: {tool_prefix: mcp.docs, include: [search]}
far: {url: "https://a.invalid/mcp", oauth: false, enabled: false}
"""
    docs = {"command": "node ./servers/docs/index.js", "cwd": ".openharness/tools", "include": ["search"]}
    docs |= {"env": {"TOKEN": "${secrets.TOKEN}"}, "timeout_s": 30}
    assert read(text, ".openharness/tools/settings.yaml") == ({"docs": docs}, [])
