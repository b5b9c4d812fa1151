import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.needs import need_program
from tests.support.server import STREAM, error_of, sse_events
from tests.support.waiting import wait_for


@pytest.mark.core
def test_a_command_has_its_own_streams_and_exit_code(run):
    result = run("echo out; echo err >&2; exit 3")
    assert (result["stdout"], result["stderr"], result["exit_code"]) == ("out\n", "err\n", 3)
    assert (result["timed_out"], result["truncated"], result["left_running"]) == (False, False, False)


@pytest.mark.core
def test_it_starts_in_the_workspace_with_utf8_and_the_toolkit(server, workspace, sh):
    root = server.status(workspace)["paths"]["workspace"]
    assert sh('pwd; echo "$WORKSPACE_ROOT"').split() == [root, root]
    assert sh("printf 数据 | wc -m; python -c 'print(\"é\")'").split() == ["2", "é"]
    need_program("node")
    assert re.fullmatch(r"pip \d.*\nuv \d.*\nv\d.*\n", sh("pip --version; uv --version; node --version"))


def test_cwd_env_and_stdin(sh):
    sh("mkdir 'a b'")
    assert sh('basename "$PWD"; echo "$X"; cat', cwd="a b", env={"X": "$(id)"}, stdin="é") == "a b\n$(id)\né"


@pytest.mark.core
def test_input_larger_than_every_buffer_arrives(sh):
    assert sh("wc -c", stdin="x" * 5_000_000).strip() == "5000000"


def test_a_missing_cwd_is_explained(server, workspace, sh):
    sh("mkdir src")
    response = server.api.post(f"/sandboxes/{workspace}/commands", json={"command": "true", "cwd": "Src"})
    assert "case-sensitive" in error_of(response, 404, "path_not_found")["hint"]


def test_a_character_printed_a_byte_at_a_time_arrives_whole(server, workspace):
    body = {"command": r"for byte in e6 95 b0; do printf \\x$byte; sleep 0.05; done"}
    with server.api.stream("POST", f"/sandboxes/{workspace}/commands", json=body, headers=STREAM) as response:
        assert [event["text"] for event in sse_events(response) if event["type"] == "output"] == ["数"]


@pytest.mark.parametrize("child", ["sleep 600", "while :; do echo more; sleep 0.01; done"])
def test_a_command_returns_when_its_shell_exits_and_its_child_lives(server, workspace, run, child):
    result = run(f"({child}) & echo $! > pid; echo ok")
    assert ("ok\n" in result["stdout"], result["exit_code"], result["left_running"]) == (True, 0, True)
    route = f"/sandboxes/{workspace}/processes/{result['process_id']}"
    assert server.api.get(route).json()["children"]
    assert run("kill -0 $(cat pid)")["exit_code"] == 0
    assert not server.api.delete(route).json()["running"]
    assert run("kill -0 $(cat pid)")["exit_code"] != 0


ESCAPING = "echo early; (setsid sh -c 'trap \"\" TERM; echo $$ > pid; sleep 600' &); sleep 600"


@pytest.mark.core
def test_a_timeout_ends_every_descendant_and_keeps_the_output(run):
    result = run(ESCAPING, timeout_s=1)
    assert (result["stdout"], result["timed_out"]) == ("early\n", True)
    assert result["exit_code"] > 128
    assert "timed out" in result["cause"]
    assert run("test -s pid && ! kill -0 $(cat pid)")["exit_code"] == 0


def test_hanging_up_ends_every_descendant(server, workspace, run):
    route = f"/sandboxes/{workspace}/commands"
    with server.api.stream("POST", route, json={"command": ESCAPING}, headers=STREAM):
        wait_for(lambda: run("test -s pid")["exit_code"] == 0)
    wait_for(lambda: run("kill -0 $(cat pid)")["exit_code"] != 0, "the descendant to end")


def test_what_is_said_after_a_timeout_is_kept_and_is_no_success(run):
    result = run("trap 'echo last; exit 0' TERM; sleep 600 & wait", timeout_s=1)
    assert (result["stdout"], result["timed_out"]) == ("last\n", True)
    assert result["exit_code"] != 0


def test_huge_output_keeps_its_true_head_and_tail_and_a_capped_log(run, sh):
    result = run("echo first; yes | head -c 40M; echo last")
    assert result["truncated"]
    assert result["stdout"].startswith("first\ny\n")
    assert result["stdout"].endswith("last\n")
    cut = re.search(
        r"\n\[\.\.\. ([\d,]+) bytes omitted; the first [\d,]+ bytes are in (.+) \.\.\.\]\n", result["stdout"]
    )
    assert int(cut[1].replace(",", "")) + len(result["stdout"]) - len(cut[0]) == 40 * 2**20 + 11
    assert int(sh(f"wc -c < {cut[2]}")) == 16 * 2**20


def test_nothing_waits_for_a_terminal_a_pager_or_an_editor(sh):
    need_program("git")
    script = """
        set -e; cat; test ! -t 0; test ! -t 1
        git init -qb main; echo 0 > f; git add f; git commit -qm zero
        git checkout -qb side; echo 1 > f; git commit -qam one
        git checkout -q main; echo 2 > f; git commit -qam two
        git rebase side >&2 || true; git add f; git rebase --continue >&2; git log --format=%s
    """
    assert sh(script, timeout_s=60).split() == ["two", "one", "zero"]


@pytest.mark.parametrize(("name", "number"), [("KILL", 9), ("SEGV", 11)])
def test_a_death_by_signal_is_named(run, name, number):
    result = run(f"kill -{name} $$")
    assert (result["exit_code"], result["signal"]) == (128 + number, f"SIG{name}")
    assert f"SIG{name}" in result["cause"]


def test_four_commands_run_side_by_side(sh):
    meet = "touch here.$N; until [ $(echo here.* | wc -w) = 4 ]; do sleep 0.02; done; echo $N"
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda n: sh(meet, env={"N": n}, timeout_s=30), "1234")
    assert list(answers) == ["1\n", "2\n", "3\n", "4\n"]


def test_path_is_layered_from_the_sandbox_the_workspace_and_the_call(server, create):
    workspace = create(env={"PATH": "/from/settings:$PATH", "A": "settings", "B": "settings"})
    call = {"PATH": "/from/call:$PATH", "B": "call"}
    path, *others = server.sh(workspace, "bash -lc 'echo \"$PATH\" $A $B'", env=call).split()
    assert re.search(r"(^|:)/from/call:/from/settings:.*/\.local/bin:", path)
    assert others == ["settings", "call"]


@pytest.mark.fresh
def test_a_changed_variable_needs_no_restart(server, workspace, run, sh):
    process = run("sleep 600", background=True)["process_id"]
    server.change(workspace, env={"NEW": "1"})
    assert sh("echo $NEW") == "1\n"
    assert server.api.get(f"/sandboxes/{workspace}/processes/{process}").json()["running"]


def test_a_script_that_imports_its_own_package_gets_a_hint(put, run):
    put("src/config.py", "")
    put("src/train.py", "import src.config")
    result = run("python src/train.py")
    assert "ModuleNotFoundError" in result["stderr"]
    assert "python -m src.train" in result["hint"]
    assert run("python -m src.train")["exit_code"] == 0


def test_the_environment_is_also_recorded_inside(server, workspace, sh):
    reported = server.api.get(f"/sandboxes/{workspace}/environment").json()
    recorded = json.loads(sh('cat "$ROOST_METADATA_DIR/environment.json"'))
    assert reported == recorded | {"usage": reported["usage"]}
    assert sh("id -u; pwd").split() == [str(recorded["user"]["uid"]), recorded["cwd"]]
    assert recorded["toolkit"]["python"] in sh("python --version")
    sh(" && ".join(f"test -w {path}" for path in recorded["writable"]))


def test_a_child_that_ends_just_after_the_command_does_not_cost_the_answer(run):
    child = "(while kill -0 $$ 2>/dev/null; do :; done; sleep 0.00{}) &"
    for pause in list(range(10)) * 2:
        result = run(f"seq 100000; seq 100000 >&2; {child.format(pause)}")
        assert (result["exit_code"], result["stdout"][-7:]) == (0, "100000\n")
