import io
import tarfile

import pytest

from tests.support.server import error_of

DESCRIBE = "cd $F; find . -mindepth 1 ! -type p -printf '%p %y %m %n %l\\n' | sort; cat bin/run"


def tar(*members, mode="w"):
    """An archive of (name, type, link target) members."""
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode=mode) as archive:
        for name, kind, target in members:
            info = tarfile.TarInfo(name)
            info.type, info.linkname, info.size = kind, target, 3 * (kind == tarfile.REGTYPE)
            archive.addfile(info, io.BytesIO(b"new"))
    return content.getvalue()


def file(name):
    return name, tarfile.REGTYPE, ""


@pytest.fixture
def route(workspace):
    return f"/sandboxes/{workspace}/files/archive"


@pytest.mark.core
def test_a_folder_survives_the_round_trip(server, route, sh):
    sh(
        "mkdir -p a/{bin,empty}; cd a; echo hi > bin/run; chmod 755 bin/run; "
        "ln bin/run 硬; ln -s bin l; mkfifo p"
    )
    archive = server.api.get(route, params={"path": "a"}).content
    assert server.api.put(route, params={"path": "b"}, content=archive).is_success
    assert sh(DESCRIBE, env={"F": "b"}) == sh(DESCRIBE, env={"F": "a"})


def test_a_compressed_archive_is_laid_over_what_is_there(server, route, put, get):
    put("a", "old")
    put("b", "old")
    assert server.api.put(route, content=tar(file("a"), mode="w:gz")).json()["files"] == 1
    assert (get("a"), get("b")) == (b"new", b"old")


@pytest.mark.parametrize(
    "archive",
    [
        tar(file("a"), file("../out")),
        tar(file("a"), file("/tmp/out")),
        tar(file("a"), ("link", tarfile.SYMTYPE, "/tmp"), file("link/out")),
        tar(file("a"), ("hard", tarfile.LNKTYPE, "../out")),
        tar(file("a"), file("b"))[:1030],
        b"not an archive",
    ],
    ids=["climbing", "absolute", "through a link", "hard link", "cut short", "other bytes"],
)
def test_a_bad_archive_changes_nothing(server, route, put, sh, archive):
    put("a", "old")
    error_of(server.api.put(route, content=archive), 400, "invalid_request")
    assert sh("ls -A; cat a") == "a\nold"
