import random
import signal
import ssl
from subprocess import PIPE

import pytest
import trustme

from tests.cli.command import finish, read_until, running
from tests.support.relay import Relay
from tests.support.waiting import wait_for


def test_streams_and_exit_code_are_the_commands_own(roost, workspace):
    assert roost.run("exec", workspace, "--", "echo out; echo err >&2; exit 7") == (7, "out\n", "err\n")


def test_several_words_are_arguments_and_not_shell(roost, workspace):
    words = ["a b", "$HOME", "it's", "", "--help", "; ls"]
    assert roost.out("exec", workspace, "--", "printf", "%s\\n", *words).splitlines() == words


def test_a_commands_flags_without_the_dashes_get_a_hint(roost, workspace):
    assert "put `--` before the command" in roost.complaint("exec", workspace, "ls", "-la", status=2)
    assert "--help" in roost.complaint("exec", "--nonsense", workspace, "--", "ls", status=2)


def test_any_bytes_pass_through_both_ways(roost, workspace):
    data = random.Random(1).randbytes(3_000_000) + "\r\n\x1b[2J€".encode()
    assert roost.out("exec", workspace, "cat", input=data).encode(errors="surrogateescape") == data


def test_input_and_output_flow_while_the_command_runs(roost, workspace):
    process = roost.start("exec", workspace, "read -r line; echo got $line; read -r line", stdin=PIPE)
    process.stdin.write(b"one\n")
    read_until(process.stdout, "got one\n")
    process.stdin.write(b"two\n")
    assert process.wait(30) == 0, "it waited for a stdin that is still open"
    assert process.stderr.read() == b""


def test_a_command_may_leave_its_input_unread(roost, workspace):
    assert roost.run("exec", workspace, "head -c 3", input=b"abc" * 2_000_000) == (0, "abc", "")


def test_a_terminal_is_not_forwarded(roost, workspace):
    assert roost.on_terminal("exec", workspace, "cat; echo done") == (0, "done\r\n")


def test_cwd_and_env(roost, server, workspace):
    server.sh(workspace, "mkdir 'a b'")
    options = ["--cwd", "a b", "-e", "A=x=y", "--env", "MINE"]
    output = roost.out("exec", workspace, *options, 'echo "$PWD $A $MINE"', env={"MINE": "passed"})
    assert output == "/workspace/a b x=y passed\n"


def test_a_timeout_is_named(roost, workspace):
    status, _, stderr = roost.run("exec", workspace, "--timeout", "0.2", "sleep 600")
    assert status == 124
    assert "0.2" in stderr


def test_ctrl_c_ends_the_command(roost, server, workspace):
    process = roost.start("exec", workspace, "echo ready; sleep 600")
    read_until(process.stdout, "ready\n")
    assert running(server, workspace)
    process.send_signal(signal.SIGINT)
    assert finish(process) == (130, "", "")
    wait_for(lambda: not running(server, workspace), "the command to end")


def test_a_reader_that_leaves_ends_the_command_quietly(roost, server, workspace):
    process = roost.start("exec", workspace, "yes")
    read_until(process.stdout, "y\n")
    process.stdout.close()
    assert process.wait(30) != 0
    assert process.stderr.read() == b""
    wait_for(lambda: not running(server, workspace), "the command to end")


def test_roosts_own_failures_have_their_own_exit_code(roost, workspace):
    assert "no workspace 'nowhere'" in roost.complaint("exec", "nowhere", "true", status=125)
    assert "missing" in roost.complaint("exec", workspace, "--cwd", "missing", "true", status=125)
    roost.complaint("exec", workspace, "--", "echo", b"\xff", status=125)


@pytest.mark.parametrize("timeout", ["30", "3e1"], ids=["unchecked", "checked by Typer"])
def test_options_mean_the_same_whether_or_not_they_are_checked(roost, workspace, timeout):
    words = ["-eA=1", workspace, "--cwd=/tmp", "sh", "--env", "B=2", "--timeout", timeout, "--", "-c"]
    assert roost.out("exec", *words, "echo $A $B $PWD") == "1 2 /tmp\n"


def test_help_wins_over_a_whole_command(alone):
    assert "--timeout SECONDS" in alone.out("exec", "demo", "true", "--help")


def test_a_server_behind_tls_is_verified_and_reached(roost, server, workspace, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    relay = Relay(server.url)
    relay.socket = context.wrap_socket(relay.socket, server_side=True)
    env = {"ROOST_URL": relay.url.replace("http:", "https:"), "ROOST_TOKEN": server.token}
    with relay:
        assert "CERTIFICATE_VERIFY_FAILED" in roost.complaint("exec", workspace, "true", env=env, status=125)
        env["SSL_CERT_FILE"] = str(tmp_path / "authority.pem")
        assert roost.run("exec", workspace, "cat; exit 3", input=b"in", env=env) == (3, "in", "")


def test_another_machine_is_reached_through_the_proxy(roost, server, workspace):
    class Proxy(Relay):
        def passed_on(self, chunk):
            return chunk.replace(b"http://roost.invalid", b"").replace(b"roost.invalid", b"localhost")

    with Proxy(server.url) as proxy:
        env = {"ROOST_URL": "http://roost.invalid", "ROOST_TOKEN": server.token, "HTTP_PROXY": proxy.url}
        assert roost.run("exec", workspace, "cat; exit 3", input=b"in", env=env) == (3, "in", "")
