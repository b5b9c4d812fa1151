import os

import pytest

from tests.support.needs import need_program
from tests.support.trees import exported, listing
from tests.support.waiting import wait_for

AWKWARD = r"""
python -m venv --without-pip .venv; git init -q nested; mkdir -p empty/too locked/in
echo ignored > .gitignore; echo x > ignored; ln ignored nested/twin; ln -s /nowhere dangling
printf x > "$(printf 'caf\351')"; echo '#!/bin/sh' > run; chmod 755 run; touch -d 1969-07-20 run
echo inside > locked/in/file; chmod 444 locked/in/file; chmod 555 locked/in locked; mkfifo pipe
python - <<'PYTHON'
import os, socket, sqlite3
socket.socket(socket.AF_UNIX).bind("socket")
db = sqlite3.connect("db"); db.execute("pragma journal_mode=wal"); db.execute("create table t (x)")
os._exit(0)
PYTHON
"""
EVERY_TIME = "find . -printf '%p %m %n %T@ %C@\\n' | sort | cksum"

pytestmark = pytest.mark.fresh


@pytest.mark.core
def test_whatever_is_saved_restores_exactly_and_the_rest_is_listed(server, workspace, sh):
    need_program("git")
    sh(AWKWARD)
    before, untouched = listing(server.copy_of(workspace)), sh(EVERY_TIME)
    assert {"db-wal", "nested/.git/HEAD", os.fsdecode(b"caf\xe9")} <= before.keys()
    snapshot = server.snapshot(workspace, "all")
    assert snapshot["skipped"] == [{"path": name, "reason": "special"} for name in ("pipe", "socket")]
    assert sh(EVERY_TIME) == untouched

    sh("chmod -R u+w .; rm -rf .venv nested run empty locked/in/file")
    sh("mkdir run; echo x > empty; chmod 555 locked/in")
    server.restore(workspace, "all")
    assert listing(server.copy_of(workspace)) == before
    server.evict(workspace)
    assert sh(".venv/bin/python -c 'print(1)'") == "1\n"
    assert listing(server.copy_of(workspace)) == before


def test_the_home_is_kept_without_its_cache_and_is_not_restored(server, workspace, sh):
    sh("echo 1 > ~/kept; mkdir ~/.cache; echo 1 > ~/.cache/lost; echo 1 > file")
    server.snapshot(workspace, "one")
    sh("echo 2 > ~/kept; echo 2 > file")
    server.restore(workspace, "one")
    server.evict(workspace)
    assert sh("cat file ~/kept; test ! -e ~/.cache") == "1\n2\n"


def test_a_sparse_file_of_a_terabyte_stays_sparse(server, workspace, sh):
    server.need("holes")
    sh("echo head > big; truncate -s 1T big; echo tail >> big")
    server.evict(workspace)
    size, blocks, *ends = sh("stat -c '%s %b' big; head -c 5 big; tail -c 5 big").split()
    assert (int(size), ends) == (2**40 + 5, ["head", "tail"])
    assert int(blocks) < 1000


def test_processes_are_frozen_for_a_snapshot_and_go_on_after_it(server, workspace, run, sh):
    writer = "i=0; while :; do i=$((i+1)); echo $i > a/n; mv a/n a/count; echo $i > z/n; mv z/n z/count; done"
    sh("mkdir a m z; for i in $(seq 500); do echo $i > m/$i; done")
    started = run(writer, background=True)
    wait_for(lambda: run("test -e z/count")["exit_code"] == 0)
    for _ in range(3):
        sh("touch m/*")
        counts = exported(server, workspace, server.snapshot(workspace)["id"])
        assert int(counts["a/count"]) - int(counts["z/count"]) in (0, 1)
    wait_for(lambda: int(sh("cat z/count")) > int(counts["z/count"]) + 1)
    assert server.is_running(workspace, started)
