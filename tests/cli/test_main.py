import socket
import subprocess
import sys
from importlib.metadata import version

import pytest

from roost.cli.main import COMMANDS
from tests.cli.command import finish


def test_version_and_help_need_no_server(alone):
    assert alone.out("--version") == f"roost {version('roost')}\n"
    listed = alone.out().partition("Commands:\n")[2].splitlines()
    assert [line.split()[0] for line in listed] == list(COMMANDS)
    assert not alone.data.path.exists()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["exce"], "Did you mean 'exec', 'secret'?"),
        (["exec", "demo"], "see `roost exec --help`"),
        (["exec", "demo", "--timeout", "soon", "true"], "Invalid value for '--timeout'"),
        (["cp", "a", "b"], "WS:path"),
        (["run", "task", "-w", "demo", "--attach", "."], "not both"),
        (["run", "task", "--file", "missing.txt"], "missing.txt"),
        (["chat", "--session", "s1", "--agent", "plan"], "a session keeps"),
        (["ws", "action", "demo", "test", "--input", "[]"], "JSON object"),
        (["mcp"], "--attach"),
    ],
)
def test_a_usage_mistake_is_one_line_and_starts_nothing(alone, arguments, said):
    assert said in alone.complaint(*arguments, status=2)
    assert not alone.data.path.exists()


@pytest.mark.parametrize(
    ("options", "input"),
    [([], None), (["--cwd", "/tmp", "-e", "A=b", "--timeout", "9.5"], b"piped"), (["--background"], None)],
)
def test_exec_imports_no_library_but_typer(roost, workspace, options, input):
    def imported(report):
        return {line.rpartition("|")[2].strip() for line in report.splitlines()}

    env = {"PYTHONPROFILEIMPORTTIME": "1"}
    typer = finish(roost.start("-c", "import typer", program=[sys.executable], env=env))[2]
    status, _, report = roost.run("exec", workspace, *options, "--", "cat", input=input, env=env)
    added = {name.partition(".")[0] for name in imported(report) - imported(typer)}
    assert status == 0
    assert added - sys.stdlib_module_names - {"typer"} == {"roost"}
    assert not added & {"asyncio", "logging", "secrets", "tarfile"}


def test_only_a_chat_on_a_terminal_imports_the_line_editor(alone):
    assert "prompt_toolkit" not in alone.run("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})[2]


def test_env_prints_exports_that_a_shell_reads_back_exactly(roost):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url, token = f"http://127.0.0.1:{deaf.getsockname()[1]}/$HOME", "a'b\"$(c)`d`;e"
        script = roost.out("env", env={"ROOST_URL": url, "ROOST_TOKEN": token})
    script += 'printf "%s\\n" "$ROOST_URL" "$ROOST_TOKEN" "$E2B_API_URL"'
    assert subprocess.check_output(["sh", "-c", script], text=True).splitlines() == [url, token, url]


def test_what_env_prints_reaches_the_server_without_the_data_folder(roost, alone, workspace):
    assert alone.json("ws", "show", workspace, env=roost.json("env"))["id"] == workspace
    assert not alone.data.path.exists()
