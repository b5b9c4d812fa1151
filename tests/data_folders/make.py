"""Makes this release's data folder, which every later release must open: `python -m tests.data_folders.make`.

Beside the archive it writes what the server answered about it. All keys in it are made up here.
"""

import importlib.metadata
import json
import socket
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.support import probe
from tests.support.chat import Chat
from tests.support.model import ScriptedModel, call
from tests.support.server import Server
from tests.support.sites import CHECKOUT
from tests.support.skills import install, skill
from tests.support.tokens import issue

_KEYS = ("token", "operator-key", "secret-key", "installation")
_OF_THE_MACHINE = ("lock", "server.json", "scratch", "toolkits", "roost.ballast")
_FILES = r"""
mkdir -p src/empty ~/.config && echo one > notes && echo kept > ~/.config/own
printf '#!/bin/sh\necho ran\n' > src/run && chmod 750 src/run && chmod 700 src/empty
echo private > private && chmod 600 private && ln -s src/run link && ln -s nowhere dangling
echo text > '笔记.txt' && echo bytes > "$(printf 'not-utf-\377')"
truncate -s 1M sparse && echo end >> sparse && yes 'a line' | head -c 3000000 > chunked
"""
_TREE = (
    r"find . -mindepth 1 -printf '%p %y %m %l\n' | LC_ALL=C sort | cat -v;"
    r"find . -type f -exec sha256sum {} + | LC_ALL=C sort | cat -v; cat ~/.config/own"
)


def _fill(server, model):
    """Returns the paths that show what it has made, commands that show the files, and a scoped token."""
    server.call("PUT", "/secrets/password", json={"value": "made up for this folder"})
    server.call("PUT", "/profiles/team", json={"settings": {"env": {"TEAM": "blue"}}})
    server.call("PUT", "/mcp-servers/docs", json={"command": "false", "env": {"A": "b"}})
    server.call("POST", "/computers", json={"name": "laptop"})
    for whom in ("first", "second"):
        install(server, skill("greet", whom=whom))
    probe.install(server, config={"key": "key-made-up-too"})
    settings = {
        "profile": "team",
        "env": {"PASSWORD": {"secret": "password"}},
        "mounts": [{"type": "volume", "name": "shared", "path": "/shared"}],
        "network": {"mode": "allowlist", "allow": ["*.example.test"]},
        "artifacts": ["report"],
        "extensions": {"skills": ["greet"], "plugins": ["probe"]},
    }
    stopped = server.create(name="stopped", labels={"team": "blue"}, settings=settings)
    server.sh(stopped, f"{_FILES}\necho common > /shared/file")
    server.snapshot(stopped, "first")
    server.call("POST", "/runtimes", json={"name": "template", "workspace": stopped})
    model.script(call("write", path="report", content="by the agent"), "It is written.")
    written = (writing := Chat(server, stopped, title="Writing")).ask("Write a report")["id"]
    server.sh(stopped, "echo two > notes")
    server.call("POST", f"/workspaces/{stopped}/fork", json={"name": "evicted"})
    server.sh("evicted", "echo three > notes")
    server.create(name="unused", runtime="template")

    asks = {"approval": {"rules": [{"tool": "exec", "decision": "ask"}]}}
    waiting = Chat(server, server.create(name="waiting", settings=asks))
    model.script(call("exec", command="echo approved >> outcome"))
    waiting.send("Ask first")
    waiting.pending()
    waiting.send("Then this")

    commands = [
        ("stopped", f'{_TREE}; cat /shared/file; echo "$TEAM"; printf %s "$PASSWORD" | sha256sum'),
        ("evicted", _TREE),
    ]
    outputs = [[name, command, server.sh(name, command)] for name, command in commands]
    server.call("POST", "/sandboxes/stopped/stop")
    server.evict("evicted")
    paths = [
        *("/workspaces/stopped", "/workspaces/evicted", "/workspaces/unused"),
        *(
            f"/workspaces/stopped/{part}"
            for part in ("snapshots", "versions", "sessions", "artifacts", "events")
        ),
        *(f"{chat.path}/{part}" for chat in (writing, waiting) for part in ("messages", "runs")),
        *(f"/runs/{written}/diff", "/approvals", "/tokens", "/secrets", "/profiles", "/runtimes/template"),
        *("/skills", "/mcp-servers", "/computers"),
    ]
    return paths, outputs, issue(server, "read", label="team=blue")["token"]


def _pack(data_dir, target):
    def anonymous(member):
        if member.name in _OF_THE_MACHINE or member.name.endswith("-shm"):
            return None
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        return member

    with tarfile.open(target, "x:xz", format=tarfile.GNU_FORMAT) as archive:
        for each in sorted(data_dir.iterdir()):
            archive.add(each, each.name, filter=anonymous)


def _names_nothing_of_the_machine(target, *words):
    with tarfile.open(target) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            content = archive.extractfile(member).read()
            found = [word for word in map(str, words) if len(word) > 5 and word.encode() in content]
            assert not found, f"{member.name} names {found}"


def main():
    folder = Path(__file__).with_name(importlib.metadata.version("roost"))
    if folder.exists():
        sys.exit(f"{folder} exists, and a released one is never made again")
    with tempfile.TemporaryDirectory() as scratch, ScriptedModel() as model:
        (data_dir := Path(scratch, "data")).mkdir(0o700)
        for name in _KEYS:
            (data_dir / name).touch(0o600)
            (data_dir / name).write_text(f"the-made-up-{name}-of-a-folder-for-tests\n")
        server = Server(data_dir, **model.environment("anthropic")).start()
        try:
            paths, outputs, token = _fill(server, model)
            answers = {path: server.call("GET", path) for path in paths}
            # The home is saved only at a flush, and the kill allows none.
            server.sh(server.create(name="unsaved"), "echo late | tee file > ~/file")
            server.kill()
            _pack(data_dir, packed := Path(scratch, "data.tar.xz"))
            server.start()  # to clear up after the sandboxes
        finally:
            server.stop()
        _names_nothing_of_the_machine(
            packed, scratch, CHECKOUT, sys.prefix, Path.home(), socket.gethostname()
        )
        folder.mkdir()
        (folder / packed.name).write_bytes(packed.read_bytes())
    record = {"token": token, "outputs": outputs, "answers": answers}
    (folder / "record.json").write_text(json.dumps(record, indent=1) + "\n")


if __name__ == "__main__":
    main()
