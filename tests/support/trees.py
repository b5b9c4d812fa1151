"""What a folder or an archive holds, found without any of Roost's code."""

import hashlib
import io
import os
import stat
import tarfile
from pathlib import Path

from tests.support.waiting import wait_for


def listing(folder, *, folder_times=True):
    """For each path all that a snapshot keeps. A file also has the first of its names."""
    found, first_names = {}, {}
    for path in sorted(Path(folder).rglob("*"), key=lambda path: [*map(os.fsencode, path.parts)]):
        name, status = str(path.relative_to(folder)), path.lstat()
        mode = stat.S_IMODE(status.st_mode)
        if stat.S_ISDIR(status.st_mode):
            found[name] = "folder", mode, status.st_mtime_ns if folder_times else None
        elif stat.S_ISLNK(status.st_mode):
            found[name] = "symlink", os.readlink(path), status.st_mtime_ns
        elif stat.S_ISREG(status.st_mode):
            first = first_names.setdefault(status.st_ino, name)
            found[name] = (
                "file",
                mode,
                status.st_mtime_ns,
                hashlib.sha256(path.read_bytes()).hexdigest(),
                first,
            )
    return found


def texts(folder):
    return {
        str(path.relative_to(folder)): path.read_text() for path in Path(folder).rglob("*") if path.is_file()
    }


def tar_of(files):
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    return archive.getvalue()


def exported(server, workspace, snapshot="now"):
    """The content of each file in the store."""
    response = server.api.get(f"/workspaces/{workspace}/export", params={"snapshot": snapshot})
    assert response.status_code == 200, response.text
    with tarfile.open(fileobj=io.BytesIO(response.content)) as tar:
        return {each.name: tar.extractfile(each).read() for each in tar if each.isfile() or each.islnk()}


def last_checkpoint(server, workspace):
    """Unlike `now`, it has only what the server has saved unasked."""
    saved = server.snapshots(workspace)
    return exported(server, workspace, saved[-1]["id"]) if saved else {}


def who(snapshot):
    """For each path, how it changed and by whom."""
    actors = [(each["via"], each["tool"], each["command"]) for each in snapshot["actors"]]
    return {
        each["path"]: (each["change"], *(actors[place] for place in each["by"])) for each in snapshot["files"]
    }


def once_saved(server, workspace, path):
    def naming():
        return [each for each in server.snapshots(workspace) if path in who(each)]

    return wait_for(naming, f"a checkpoint of {path}")[-1]
