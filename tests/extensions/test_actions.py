import json

import pytest

from roost.catalog.catalog import read_catalog
from roost.errors import InvalidRequest
from roost.extensions.actions import action_tool
from roost.tools.exec import SHOWN
from roost.tools.tool import Context

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
async def call(inside):
    workspace = await inside.create(env={"TOKEN": "t0"})

    async def declare_and_call(given, schema=None, **entry):
        declared = {"entry": {"command": "cat"} | entry, "input_schema": schema}
        async with inside.worker.use(workspace.id) as sandbox:
            await sandbox.files.write(".roost/actions/act/ACTION.yaml", json.dumps(declared).encode())
            tool = action_tool((await read_catalog(sandbox)).actions["act"])
            assert tool.info.input_schema.items() >= (schema or {}).items()
            return await tool.execute(
                Context("c1", sandbox.id, sandbox), tool.arguments.model_validate(given)
            )

    return declare_and_call


async def test_the_input_arrives_as_json_and_is_never_run(call):
    given = {"text": "'; touch ran; $(touch ran) \0 规", "_list": [1.5, None], "model_config": {}}
    command = 'cat; echo; printenv ROOST_ACTION_INPUT OPENHARNESS_ACTION_INPUT; echo "$PWD $KEY" *'
    *copies, facts = (
        (await call(given, command=command, environment={"KEY": "${env.TOKEN}"})).data["stdout"].splitlines()
    )
    assert [*map(json.loads, copies)] == [given] * 3
    assert facts == "/workspace/.roost/actions/act t0 ACTION.yaml"


async def test_its_output_and_time_are_bounded(call):
    long = await call({"text": "x" * 500_000})
    assert (long.ok, long.data["truncated"], len(long.text) < 2 * SHOWN) == (True, True, True)
    slow = await call({}, command="sleep 30", timeout_seconds=0.1)
    assert (slow.ok, slow.data["timed_out"]) == (False, True)


DOUBLING = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)} | {"d40": {}}


@pytest.mark.parametrize(
    ("schema", "value", "cause"),
    [
        ({"type": "integer"}, "1", "n: '1' is not of type 'integer'"),
        ({}, float("nan"), "JSON cannot carry"),
        ({"pattern": "^(a+)+$"}, "a" * 40 + "!", "does not match"),
        ({"pattern": r"^[\w[-]{1,255}\d$"}, "é1", "does not match"),
        ({"uniqueItems": True}, [{"a": n} for n in [*range(5000), 0]], "twice"),
        ({"$ref": "#/$defs/d0"}, 1, "too long"),
        ({"$ref": "#/properties/n"}, 1, "too long"),
        ({"$ref": "#/nowhere"}, 1, "does not lead"),
    ],
)
async def test_input_that_the_schema_does_not_admit_is_refused(call, schema, value, cause):
    with pytest.raises(InvalidRequest, match=cause):
        await call({"n": value}, {"properties": {"n": schema}, "$defs": DOUBLING})
