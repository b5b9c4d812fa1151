"""Lending sandboxes the server's Playwright. It runs inside, since their browsers are not to be trusted."""

import importlib.util
import shutil
import threading
from pathlib import Path

from roost.backends.etc import TOOLKIT
from roost.backends.storage import remove
from roost.backends.toolkit import Toolkit, open_to_all, share

LENT = f"{TOOLKIT}/playwright"
OLDEST = (1, 66)

_lending = threading.Lock()


def would_be_lent(backend: str) -> bool:
    return backend in ("bubblewrap", "nsjail") and importlib.util.find_spec("playwright") is not None


def lend(toolkit: Toolkit) -> None:
    """It is 160 MB with its Node, so this waits for the first desktop. It blocks."""
    folder, spec = toolkit.folder / "playwright", importlib.util.find_spec("playwright")
    with _lending:
        if folder.exists() or not (spec and spec.origin):
            return
        remove(draft := folder.with_suffix(".draft"))
        shutil.copytree(Path(spec.origin).with_name("driver"), draft, copy_function=share)
        open_to_all(draft)
        draft.rename(folder)
