"""One of the soak's users. It works in workspaces of its own, and knows what each must hold.

What a call that was answered did must be there for ever. One that a kill cut short is either repeated,
where the API says that is safe, or must have happened wholly or not at all.
"""

import hashlib
import io
import itertools
import random
import tarfile
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from roost import Client, Exited, NotFound, Output, ServerUnreachable, WorkspaceHandle
from tests.support.model import Reply, ScriptedModel, call
from tests.support.model_formats import Call

_MAX_WORKSPACES = 4
_MAX_SNAPSHOTS = 3
_MAX_SESSIONS = 2
_RUN_S = 180
_KNOWN = "kept"
"""The folder whose files are known. Beside it, background processes write what they like."""
_CHURN = "for i in $(seq 100); do echo $i >> churn; sleep 0.1; done"

_WEIGHTS = {
    "create": 4,
    "delete": 4,
    "write": 20,
    "remove": 4,
    "command": 12,
    "stream": 3,
    "background": 5,
    "terminal": 4,
    "watch": 2,
    "snapshot": 5,
    "restore": 4,
    "fork": 3,
    "transfer": 3,
    "stop": 3,
    "evict": 4,
    "run": 6,
    "gc": 1,
    "verify": 6,
}


class Writer(ScriptedModel):
    """Told `PATH TEXT`, it writes that file, again if a kill cut the call short, and reads it back."""

    def answer(self, request):
        self.headers.clear()
        path, text = request.prompt.split()
        last = request.turns[-1]
        if last.role == "tool" and text in last.text:
            return Reply("It is written.")
        written = last.role == "tool" and path in last.text and "partly" not in last.text
        reply = call("exec", command=f"cat {path}") if written else call("write", path=path, content=text)
        [asked] = reply.calls
        return Reply(calls=(Call(asked.name, asked.arguments, f"call_{len(request.turns)}"),))


@dataclass
class Known:
    handle: WorkspaceHandle
    files: dict = field(default_factory=dict)
    """Each path's SHA-256."""
    snapshots: dict = field(default_factory=dict)
    """Each one's files."""
    sessions: dict = field(default_factory=dict)
    """Each one's completed runs."""


class User:
    def __init__(self, host, name, seed):
        self.name = name
        self.workspaces = []
        self.done = Counter()
        self.cut_short = 0
        self.client = Client(host.server.url, host.server.token)
        self._host = host
        self._random = random.Random(f"{seed} {name}")
        self._keys = (f"{name}-{number}" for number in itertools.count())

    def step(self):
        [kind] = self._random.choices([*_WEIGHTS], [*_WEIGHTS.values()])
        if not self.workspaces:
            kind = "create"
        elif kind in ("create", "fork") and len(self.workspaces) >= _MAX_WORKSPACES:
            kind = "delete"
        known = self._random.choice(self.workspaces) if self.workspaces else None
        try:
            getattr(self, f"_{kind}")(known)
        except Exception as error:
            error.add_note(f"in `{kind}` of {self.name}, on {known and known.handle.id}")
            raise
        self.done[kind] += 1

    def verify_all(self):
        listed = self._insist(lambda: list(self.client.workspaces.list(labels={"user": self.name})))
        assert {each.id for each in listed} == {each.handle.id for each in self.workspaces}
        for known in self.workspaces:
            self._verify(known)

    def stop_all(self):
        for known in self.workspaces:
            self._stop(known)

    def delete_all(self):
        while self.workspaces:
            self._remove_workspace(self.workspaces[0])

    def _create(self, _):
        key = next(self._keys)
        settings = self._random.choice([{}, {}, {"limits": {"memory_mb": 512}}, {"idle_s": 1}])
        create = self.client.workspaces.create
        made = self._insist(
            lambda: create(labels={"user": self.name}, settings=settings, idempotency_key=key)
        )
        self.workspaces.append(Known(made))

    def _delete(self, _):
        # The first stays throughout, and so has a long history.
        if others := self.workspaces[1:]:
            self._remove_workspace(self._random.choice(others))

    def _remove_workspace(self, known):
        self._verify(known)
        self._get_rid(known.handle.delete)
        self.workspaces.remove(known)

    def _write(self, known):
        path = self._path()
        content = self._random.randbytes(self._random.choice([0, 100, 100, 5000, 5000, 70_000, 1_500_000]))
        after = known.files | {path: _digest(content)}
        self._change(known, after, lambda: known.handle.sandbox.files.write(path, content))

    def _remove(self, known):
        if known.files:
            path = self._random.choice(sorted(known.files))
            after = {name: digest for name, digest in known.files.items() if name != path}
            self._change(known, after, lambda: known.handle.sandbox.files.delete(path))

    def _command(self, known):
        command, after = self._writing(known)
        self._change(known, after, lambda: _output(known.handle.sandbox.exec(command)))

    def _stream(self, known):
        def leave_early():
            with known.handle.sandbox.stream("seq 1000000; sleep 600") as events:
                assert next(each for each in events if isinstance(each, Output)).text.startswith("1\n")

        self._insist(leave_early)

    def _background(self, known):
        command = self._random.choice([_CHURN, "sleep 600", "setsid sleep 600 & sleep 600 &"])

        def start():
            process = known.handle.sandbox.spawn(command)
            if self._random.random() < 0.5:
                with suppress(NotFound):  # its sandbox has idled
                    process.kill()

        self._insist(start)

    def _terminal(self, known):
        command, after = self._writing(known)

        def type_it():
            with known.handle.sandbox.terminal() as terminal:
                terminal.write(f"{command}; exit\n")
                *_, last = terminal
            assert isinstance(last, Exited), last
            assert last.exit_code == 0, last

        self._change(known, after, type_it)

    def _watch(self, known):
        def see_a_change():
            with known.handle.sandbox.files.watch() as changes:
                known.handle.sandbox.files.write("watched", next(self._keys))
                next(each for each in changes if each.path == "/workspace/watched")

        self._insist(see_a_change)

    def _snapshot(self, known):
        key, snapshots = next(self._keys), known.handle.snapshots
        known.snapshots[self._insist(lambda: snapshots.create(idempotency_key=key)).id] = known.files
        if len(known.snapshots) > _MAX_SNAPSHOTS:
            old = self._random.choice(sorted(known.snapshots))
            self._get_rid(lambda: snapshots.delete(old))
            del known.snapshots[old]

    def _restore(self, known):
        if known.snapshots:
            snapshot = self._random.choice(sorted(known.snapshots))
            self._change(known, known.snapshots[snapshot], lambda: known.handle.restore(snapshot))

    def _fork(self, known):
        snapshot, files = self._random.choice([("now", known.files), *known.snapshots.items()])
        options = {"snapshot": snapshot, "labels": {"user": self.name}, "idempotency_key": next(self._keys)}
        self.workspaces.append(Known(self._insist(lambda: known.handle.fork(**options)), files))

    def _transfer(self, known):
        source, form = self._random.choice(self.workspaces), self._random.choice(["tar", "tar.zst", "zip"])
        archive = self._export(source, format=form)
        self._change(known, source.files, lambda: known.handle.import_archive(archive, mode="replace"))

    def _stop(self, known):
        assert self._insist(known.handle.sandbox.stop).checkpoint_error is None

    def _evict(self, known):
        assert self._insist(known.handle.sandbox.evict).state == "stored"

    def _run(self, known):
        key, path, text = next(self._keys), self._path(), next(self._keys) + "-text"
        if not known.sessions or self._random.random() < 0.3:
            known.sessions[self._insist(lambda: known.handle.create_session(idempotency_key=key)).id] = []
        if len(known.sessions) > _MAX_SESSIONS:
            oldest = next(iter(known.sessions))
            self._get_rid(self.client.session(oldest).delete)
            del known.sessions[oldest]
        session = self.client.session(self._random.choice(sorted(known.sessions)))
        run = self._insist(lambda: session.send(f"{path} {text}", idempotency_key=f"{key}-run"))
        ended = self._insist(lambda: run.wait(timeout_s=_RUN_S))
        assert ended.status == "completed", ended
        known.sessions[session.id].append(run.id)
        known.files = known.files | {path: _digest(text.encode())}

    def _gc(self, _):
        self._insist(self.client.store.gc)

    def _verify(self, known):
        _assert_same(self._in_the_sandbox(known), known.files)
        snapshots = self._insist(lambda: list(known.handle.snapshots.list(checkpoints=False)))
        assert {each.id for each in snapshots} == set(known.snapshots)
        for snapshot, files in [("now", known.files), *known.snapshots.items()]:
            _assert_same(_in_an_archive(self._export(known, snapshot=snapshot)), files)
        for session, runs in known.sessions.items():
            found = self._insist(lambda: list(self.client.session(session).runs()))  # noqa: B023
            assert {each.id: each.status for each in found} == dict.fromkeys(runs, "completed")

    def _path(self):
        return f"{_KNOWN}/{self._random.choice(['', 'a/', 'a/b/', 'c/'])}{self._random.randrange(6)}"

    def _writing(self, known):
        """A command that writes a file in one step, and the files after it."""
        path, text = self._path(), next(self._keys)
        command = f"mkdir -p $(dirname {path}) && printf {text} > draft && mv draft {path}"
        return command, known.files | {path: _digest(text.encode())}

    def _export(self, known, **options):
        def read():
            with known.handle.stream_archive(**options) as chunks:
                return b"".join(chunks)

        return self._insist(read)

    def _in_the_sandbox(self, known):
        command = f"test ! -e {_KNOWN} || find {_KNOWN} -type f ! -name '.roost-*' -exec sha256sum {{}} +"
        lines = _output(self._insist(lambda: known.handle.sandbox.exec(command))).splitlines()
        return {path: digest for digest, path in map(str.split, lines)}

    def _change(self, known, after, act):
        answered, _ = self._try(act)
        if not answered and (found := self._in_the_sandbox(known)) != after:
            _assert_same(found, known.files)
        else:
            known.files = after

    def _get_rid(self, delete):
        if not self._try(delete)[0]:
            with suppress(NotFound):
                self._insist(delete)

    def _insist(self, act):
        while not (outcome := self._try(act))[0]:
            pass
        return outcome[1]

    def _try(self, act):
        """Whether it was answered, and with what. Only a kill excuses a failure."""
        kills = None
        while kills != self._host.kills:
            kills = self._host.kills
            self._host.up.wait()
        try:
            return True, act()
        except ServerUnreachable:
            if self._host.kills == kills:
                raise
        self.cut_short += 1
        return False, None


def _digest(content):
    return hashlib.sha256(content).hexdigest()


def _output(result):
    assert result.exit_code == 0, result
    return result.stdout


def _in_an_archive(archive):
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        files = [each for each in tar if each.isfile() and each.name.startswith(f"{_KNOWN}/")]
        return {each.name: _digest(tar.extractfile(each).read()) for each in files}


def _assert_same(found, expected):
    wrong = {path for path in found | expected if found.get(path) != expected.get(path)}
    assert not wrong, (
        f"not as acknowledged: { {path: (found.get(path), expected.get(path)) for path in wrong} }"
    )
