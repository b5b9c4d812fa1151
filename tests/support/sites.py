"""One server for each way that a sandbox can be started, with a folder of the host that it may hand out."""

import os
import sys
import tempfile
from pathlib import Path

from roost.backends.storage import remove
from tests.support.needs import need, need_root
from tests.support.server import Server

CHECKOUT = Path(__file__).parents[2]
ORDINARY_UID = 61999
SECRET = "only-the-server-knows"

ISOLATED = ("bubblewrap", "ordinary-user", "python3.9")
EVERY = (*ISOLATED, "host")


class Site(Server):
    nursery = None  # a forked server would not have the secret in /proc/PID/environ

    def __init__(self, kind, **variables):
        # Not under pytest's temporary folder, which only its owner can enter.
        self.base = Path(tempfile.mkdtemp(prefix="roost-test-")).resolve()
        self.kind = kind
        self.uid = ORDINARY_UID if kind == "ordinary-user" else os.geteuid()
        self.root = self.base / "allowed"
        self.root.mkdir()
        options = {"ROOST_ALLOWED_ROOTS": self.root, "HOME": self.base, "SERVER_SECRET": SECRET, **variables}
        if kind == "host":
            options["ROOST_BACKEND"] = "host"
        elif kind == "python3.9":
            python = CHECKOUT / ".cache/python3.9/bin/python3.9"
            options["ROOST_SANDBOX_PYTHON"] = need(python.exists() and python, "Python 3.9 in .cache")
        elif kind == "ordinary-user":
            options |= self._as_an_ordinary_user()
        self.base.chmod(0o755)
        self.hand_over(self.base)
        super().__init__(self.base / "data", **options)

    def folder(self, files=None):
        """A new folder beneath the allowed root, which belongs to the server's user."""
        folder = Path(tempfile.mkdtemp(dir=self.root))
        folder.chmod(0o755)
        for name, text in (files or {}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        return self.hand_over(folder)

    def hand_over(self, folder):
        if self.uid != os.geteuid():
            for path in (folder, *folder.rglob("*")):
                os.chown(path, self.uid, self.uid, follow_symlinks=False)
        return folder

    def close(self):
        self.stop()
        log = self.log
        remove(self.base)
        assert "Traceback" not in log, log

    def _as_an_ordinary_user(self):
        """The checkout may lie where that user cannot go, so the server alone sees it at a second place."""
        need_root()
        view = self.base / "checkout"
        view.mkdir()
        python = view / Path(sys.executable).relative_to(CHECKOUT)
        become = f"setpriv --reuid {self.uid} --regid {self.uid} --clear-groups"
        script = f'mount -o bind,ro "$1" "$2" && shift 2 && exec {become} "$@"'
        program = ["unshare", "--mount", "sh", "-c", script, "sh", CHECKOUT, view, python, "-m", "roost"]
        return {"program": program, "PYTHONPATH": view / "src", "PATH": "/usr/local/bin:/usr/bin:/bin"}
