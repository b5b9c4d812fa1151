"""Whatever a workspace's files hold, a catalog is made of them."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from roost.catalog import documents, front_matter
from roost.catalog.documents import Broken
from tests.catalog.test_formats import PROJECT, catalog_of, prompt
from tests.support.fuzzing import damaged, fuzz

SERVERS = {
    "docs": {"command": "npx", "args": ["-y", "docs"], "env": {"A": "${env.KEY}"}, "timeout_s": 5},
    "far": {"type": "http", "url": "https://a.invalid/mcp", "headers": {"A": "b"}, "exclude": ["rm"]},
}
FILES = PROJECT | {
    ".mcp.json": json.dumps({"mcpServers": SERVERS}, indent=2),
    ".roost/tools/settings.yaml": yaml.dump({"own": SERVERS["far"]}),
    ".roost/skills/a/SKILL.md": "---\nname: a\ndescription: A\ndisable-model-invocation: no\n---\nDo.",
    ".roost/prompts.yaml": "base: {inline: OWN}\nllm_optimized: {providers: {openai: {inline: TERSE}}}\n"
    "compose: {order: [base, llm_optimized], include_environment: false}\n",
    ".roost/models/far.yaml": "far:\n  provider: openai\n  name: x\n  url: http://a.invalid:80/v1\n"
    "  metadata: {contextWindowTokens: 9000}\n",
    ".roost/hooks/far.yaml": "events: run_end\nhandler: {type: http, url: 'http://a.invalid/'}\n",
    ".roost/actions/add/ACTION.yaml": "entry: {command: ls}\ninput_schema:\n  type: object\n  required: [a]\n"
    "  $defs: {n: {type: integer, minimum: 1}}\n  properties:\n    a: {$ref: '#/$defs/n', default: 1}\n"
    "    b: {type: string, pattern: ^x}\n",
    ".openharness/settings.yaml": "skill_dirs: [x]\nsystem_prompt: {base: OLD}\n"
    "engine: {compact: {enabled: no}}",
}
SIGNS = [*"\t\n\r:-[]{},&*!|>'\"#%?@`\\\x85\u2028\ufeff", "---\n", "...\n", "&a ", "*a", "<<: ", "!!str "]
ODD = ["", "1e999", "-1", "9" * 5000, "nan", "${env.NO}", "../..", "/", "http://[", "http://a:b", "(", "#"]

keys = st.text("ab$ :#é", min_size=1)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**20), 10**20) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=8,
)


def check(path, data):
    catalog = catalog_of({".roost/agents/bystander.md": "Stand by.", path: data})
    assert all(each.model_dump_json() for each in catalog.problems)
    assert "WHERE" in prompt(catalog, "plan").encode().decode()
    assert catalog.agents["bystander"].prompt == "Stand by."


def test_the_samples_are_sound():
    assert catalog_of(FILES).problems == []


@fuzz(50)
@given(st.sampled_from(sorted(FILES)), st.data())
def test_a_damaged_file_is_at_worst_a_problem(path, draws):
    check(path, draws.draw(damaged(st.just(FILES[path].encode()), [each.encode() for each in SIGNS])))


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@fuzz(50)
@given(st.sampled_from([path for path in sorted(FILES) if ":" in FILES[path]]), st.data())
def test_so_is_any_value_in_any_place(path, draws):
    head, body = front_matter.split(FILES[path]) or (FILES[path], None)
    document = yaml.safe_load(head)
    holder, key = draws.draw(st.sampled_from([*places(document)]))
    holder[key] = draws.draw(st.sampled_from(ODD) | values)
    check(path, json.dumps(document) if body is None else f"---\n{yaml.dump(document)}---\n{body}")


@fuzz(50)
@given(st.lists(st.sampled_from([*SIGNS, "a", " ", "  ", "description: ", "\n- "]), max_size=30).map("".join))
def test_any_text_is_a_document_or_broken(text):
    try:
        head, _ = front_matter.split(text) or (text, "")
        document = documents.load(head)
    except Broken:
        return
    documents.strict_fault(head)
    assert documents.typed(documents.load(documents.dump(document))) == documents.typed(document)


@fuzz(20)
@pytest.mark.parametrize("flow", [False, True])
@given(st.dictionaries(st.text("ab", min_size=1), values, min_size=1), st.text())
def test_front_matter_is_read_as_it_was_written(flow, document, body):
    head, rest = front_matter.split(f"---\n{yaml.dump(document, default_flow_style=flow)}---\n{body}")
    assert (documents.typed(documents.load(head)), rest) == (document, body.strip())
