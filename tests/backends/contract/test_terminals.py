import pytest

import roost
from tests.support.terminals import shown_until


@pytest.mark.core
def test_a_shell_has_a_terminal_that_resizes(sandbox):
    with sandbox.terminal(columns=100, rows=30) as terminal:
        terminal.write("stty size; echo $TERM\n")
        shown_until(terminal, "30 100\r\nxterm-256color")
        terminal.resize(120, 40)
        terminal.write("stty size; exit 3\n")
        *output, ending = terminal
    assert "40 120" in "".join(each.text for each in output)
    assert ending.exit_code == 3


def test_ctrl_c_ends_the_foreground_job_and_not_the_shell(server, sandbox):
    server.need("Ctrl-C")
    with sandbox.terminal() as terminal:
        terminal.write("""python -c 'import time; print("asleep".upper()); time.sleep(600)'\n""")
        shown_until(terminal, "ASLEEP")
        terminal.write(b"\x03")
        shown_until(terminal, "KeyboardInterrupt")
        terminal.write("echo $((6 * 7))\n")
        shown_until(terminal, "42\r\n")
        terminal.write("exit\n")  # it would sit out a stop's grace


def test_it_survives_its_connection_and_replays_what_was_missed(sandbox):
    with sandbox.terminal("echo early; read line; echo got $line; read line") as first:
        shown_until(first, "early\r\n")
    sandbox.process(first.process_id).write("mail\n")
    with sandbox.terminal(process_id=first.process_id, offset=first.offset) as resumed:
        assert shown_until(resumed, "got mail\r\n") == "mail\r\ngot mail\r\n"
    with sandbox.terminal(process_id=first.process_id) as fresh:
        assert shown_until(fresh, "got mail\r\n") == "early\r\nmail\r\ngot mail\r\n"
        assert sandbox.process(first.process_id).kill().terminal
        assert list(fresh)[-1].cause


def test_scrollback_is_bounded_and_says_what_it_lacks(sandbox):
    with sandbox.terminal("read go; seq 1000000") as terminal:
        pass
    process = sandbox.process(terminal.process_id)
    process.write("\n")
    assert process.output(wait_s=60).exit_code == 0
    with sandbox.terminal(process_id=process.id) as late:
        gap, *output, _ = late
    assert isinstance(gap, roost.Omitted)
    assert "".join(each.text for each in output).endswith("\r\n1000000\r\n")
    assert late.offset == process.info().stdout_size


def test_what_cannot_be_opened_is_an_ordinary_error(sandbox):
    for error, options in [
        (roost.PathNotFound, {"cwd": "nowhere"}),
        (roost.NotFound, {"process_id": "p0"}),
        (roost.Conflict, {"process_id": sandbox.spawn("sleep 600").id}),
        (roost.InvalidRequest, {"columns": 0}),
    ]:
        with pytest.raises(error), sandbox.terminal(**options):
            pass
