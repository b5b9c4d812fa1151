import json

import pytest
import yaml

from tests.support.server import error_of

MODEL = {"provider": "openai", "name": "small", "key": "${env.KEY}"}
SKILL = "---\nname: tidy\ndescription: Tidies\n---\nRun run.sh.\n"


@pytest.fixture
def runtime(client, workspace, sh):
    """Makes a runtime of the files that a command leaves."""

    def of(command):
        sh(command)
        return client.runtimes.create(workspace, workspace=workspace).name

    yield of
    client.runtimes.delete(workspace)


@pytest.mark.parametrize("own", [".roost", ".openharness"])
def test_a_spec_adds_to_the_runtimes_files(server, runtime, own):
    name = runtime(f"""
        mkdir -p {own}/models .claude/skills/tidy; touch .claude/skills/tidy/SKILL.md
        printf '\\377\\376O\\0l\\0d\\0.\\0' > CLAUDE.md; ln -s CLAUDE.md Agents.md
        echo '{{fast: {{name: old}}, kept: {{name: old}}}}' > {own}/models/a.yaml
        echo '{{"mcpServers": {{"kept": {{"command": "a"}}, "db": {{"command": "b"}}}}}}' > .mcp.json
    """)
    files = {"SKILL.md": SKILL, "bin/run.sh": "#!/bin/sh\necho ran", "blob": {"base64": "AP8="}}
    spec = {
        "instructions": "New.",
        "memory": "A note.",
        "models": {"fast": MODEL},
        "mcp_servers": {"db": {"url": "http://localhost:1/mcp"}},
        "skills": [{"name": "tidy", "files": files}],
    }
    made = server.create(runtime=name, spec=spec)
    assert server.get(made, "CLAUDE.md") == server.get(made, "Agents.md") == b"Old.\n\nNew.\n"
    assert server.get(made, f"{own}/memory/MEMORY.md") == b"A note.\n"
    models = yaml.safe_load(server.sh(made, f"cat {own}/models/*"))
    assert models == {"kept": {"name": "old"}, "fast": MODEL}
    assert (
        json.loads(server.get(made, ".mcp.json"))["mcpServers"]
        == {"kept": {"command": "a"}} | spec["mcp_servers"]
    )
    assert server.sh(made, ".agents/skills/tidy/bin/run.sh; ls .claude/skills") == "ran\n"
    assert server.get(made, ".agents/skills/tidy/blob") == b"\0\xff"


@pytest.mark.parametrize(("path", "indent"), [("models/a.yaml", " "), ("Models/A.YML", "\\t")])
def test_a_specs_model_wins_and_the_runtimes_others_keep_their_meaning(server, runtime, path, indent):
    model = f"\\n{indent}provider: openai\\n{indent}name: 4.10\\n{indent}context_window: 9000\\n"
    name = runtime(f"mkdir -p $(dirname .roost/{path}); printf 'fast:{model}kept:{model}' > .roost/{path}")
    made = server.create(runtime=name, spec={"models": {"fast": {"provider": "openai", "name": "new"}}})
    catalog = server.call("GET", f"/workspaces/{made}/catalog")
    found = {each["name"]: (each["description"], each["context_window"]) for each in catalog["models"]}
    assert (found, catalog["problems"]) == ({"fast": ("openai:new", None), "kept": ("openai:4.10", 9000)}, [])


@pytest.mark.parametrize("command", ["echo { > .mcp.json", "mkdir .mcp.json", "ln -s /etc/hosts .mcp.json"])
def test_a_spec_that_cannot_be_laid_makes_no_workspace(server, runtime, command):
    name = runtime(command)
    spec = {"instructions": "New.", "mcp_servers": {"db": {"command": "db"}}}
    refusal = server.refusal(name=f"of-{name}", runtime=name, spec=spec)
    assert ".mcp.json" in error_of(refusal, 409, "conflict")["message"]
    error_of(server.api.get(f"/workspaces/of-{name}"), 404, "not_found")


@pytest.mark.parametrize(
    "spec",
    [
        {"models": {"fast": MODEL | {"key": "sk-canary"}}},
        {"models": {"fast": MODEL | {"key": "${env.A}sk-canary${env.B}"}}},
        {"models": {"fast": MODEL | {"url": "https://me:sk-canary@localhost/v1"}}},
        {"instructions": "It would spoil all of AGENTS.md.\0"},
        {"mcp_servers": {"db": {"command": "db", "url": "http://localhost:1"}}},
        {"skills": [{"name": "tidy", "files": {}}]},
        {"skills": [{"name": "tidy", "files": {"SKILL.md": "", "../x": ""}}]},
        {"skills": [{"name": "tidy", "files": {"SKILL.md": "", "SKILL.md/x": ""}}]},
    ],
)
def test_a_spec_with_a_key_or_a_mistake_is_refused(server, spec):
    assert "sk-canary" not in str(error_of(server.refusal(spec=spec), 400, "invalid_request"))
