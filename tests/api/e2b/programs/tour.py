"""What any release of the Python SDK must be able to do."""

from importlib.metadata import version

from e2b import CommandExitException, PtySize, Sandbox, SandboxQuery

sandbox = Sandbox.create(metadata={"tour": "yes"}, envs={"WHO": "world"})
assert sandbox.commands.run("echo hello $WHO").stdout == "hello world\n"
try:
    sandbox.commands.run("exit 3")
    raise AssertionError("the command did not fail")
except CommandExitException as failure:
    exit_code = failure.exit_code
assert exit_code == 3

reader = sandbox.commands.run("head -n 1", background=True, stdin=True)
sandbox.commands.send_stdin(reader.pid, "typed\n")
assert reader.wait().stdout == "typed\n"

terminal, shown = sandbox.pty.create(PtySize(rows=24, cols=99)), []
sandbox.pty.send_stdin(terminal.pid, b"stty size; exit\n")
terminal.wait(on_pty=shown.append)
assert b"24 99" in b"".join(shown)

sandbox.files.write("deep/data", bytes(range(256)))
assert [each.path for each in sandbox.files.list("deep")] == ["/home/user/deep/data"]
sandbox.pause()
assert sandbox.sandbox_id in [
    each.sandbox_id for each in Sandbox.list(SandboxQuery({"tour": "yes"})).next_items()
]
assert Sandbox.connect(sandbox.sandbox_id).files.read("deep/data", format="bytes") == bytes(range(256))
assert sandbox.get_info().state == "running"
assert sandbox.kill()
assert not sandbox.is_running()
print(version("e2b"))
