"""The programs in examples/, run as their index says."""

import pytest

from tests.cli.command import Roost
from tests.support.model import call
from tests.support.needs import need_program
from tests.support.sites import CHECKOUT
from tests.test_docs import run_script

EXAMPLES = CHECKOUT / "examples"


@pytest.fixture
def agent_server(server_for):
    return server_for("chat")


@pytest.fixture
def example(agent_server):
    def run(command, typed=""):
        script = f'variables=$(roost env); eval "$variables"; {command}'
        return run_script(script, agent_server, CHECKOUT, Roost.nursery.program, input=typed)

    return run


def test_every_program_is_in_the_index_and_is_run_here():
    tests, index = (CHECKOUT / "tests/test_examples.py").read_text(), (EXAMPLES / "README.md").read_text()
    for program in (*EXAMPLES.glob("*.py"), *EXAMPLES.glob("*.sh")):
        assert f"({program.name})" in index
        assert f"examples/{program.name}" in tests


def test_the_client_breaks_restores_and_forks(example):
    shown = example("python examples/break_and_restore.py")
    assert shown.startswith("At first the tests pass\nAfter the edit they fail\n")
    assert "+    return max(" in shown
    assert shown.endswith("After the restore they pass\nIn the fork they still fail\n")


@pytest.mark.parametrize(
    ("typed", "left"), [("y\nn\ny\n", ["allowed"]), pytest.param("y\nn\nn\n", [], marks=pytest.mark.slow)]
)
def test_the_agents_commands_are_decided_and_its_work_kept_or_undone(
    example, agent_server, model, typed, left
):
    model.script(call("exec", command="touch allowed"), call("exec", command="touch denied"), "I did half.")
    shown = example("python examples/agent_with_approval.py", typed)
    assert "Run 'touch denied'? [y/n] I did half.\nadded allowed\n" in shown
    assert agent_server.sh(shown.split()[-1], "ls").split() == [*left, "prices.py", "test_prices.py"]


def test_e2bs_sdk_pauses_and_resumes(example):
    assert example("python examples/e2b_sdk.py").split() == ["2", "products", "1", "cake", "2", "tea"]


def test_an_mcp_client_writes_edits_and_runs(example):
    assert "exec: 42" in example("python examples/mcp_client.py")


def test_curl_uploads_runs_and_downloads(example):
    need_program("curl")
    assert example("examples/rest.sh").endswith("}\napple\nfig\npear\n")
