"""Python runs this as it starts in a sandbox that has the shared packages, unless in a venv.

They go on the path behind what the user has installed, and ahead of the system's.
"""

import os
import site
import sys


def _add_packages(here: str) -> None:
    packages = os.path.realpath(os.path.join(here, "{}.{}".format(*sys.version_info)))
    if not os.path.isdir(packages):
        return
    ahead = site.USER_SITE if site.USER_SITE in sys.path else here
    sys.path.insert(sys.path.index(ahead) + 1, packages)
    # matplotlib would spend seconds on listing the fonts, and keeps its list only where it can write.
    fonts, cache = os.path.join(packages, ".fonts"), os.path.expanduser("~/.cache/matplotlib")
    if not os.path.exists(cache):
        import contextlib
        import shutil

        with contextlib.suppress(OSError):
            shutil.copytree(fonts, cache)


_add_packages(os.path.dirname(__file__))
