"""The suite runs in parts, each from start to end in one process.

So a part's servers start once, and not in every process. They also end with it: an idle server takes almost a
hundredth of a core, and a whole run would gather dozens.
"""

import re

import pytest
from _pytest import runner
from xdist.scheduler import LoadScopeScheduling

_LONGEST_FIRST = (
    "containers",
    "engine",
    "backends",
    "console",
    "cli",
    "contract",
    "cluster",
    "api",
    "api/e2b",
    "extensions/plugins",
    "extensions/mcp",
    "packaging",
    "desktop",
    "worker",
    "worker/copies",
    "worker/egress",
    "test_docs.py",
)
"""These begin first, so that only short ones are left to even out the end."""
_IN_A_CONTAINER = re.compile(r"containers|docker|gvisor|podman|containerd")


def _folder_of(nodeid):
    """The tests of the backends have their servers in common."""
    path = nodeid.partition("::")[0].split("/")[1:]
    return "backends" if path[:1] == ["backends"] else "/".join(path[:-1][:2] or path)


def _part_of(nodeid):
    if (folder := _folder_of(nodeid)) != "backends":
        return folder
    if _IN_A_CONTAINER.search(nodeid):
        return "containers"
    return "contract" if "/contract/" in nodeid else folder


class _ByPart(LoadScopeScheduling):
    def _split_scope(self, nodeid):
        return _part_of(nodeid)


def _is_the_whole_suite(config):
    """A chosen folder is better spread over all the processes."""
    return config.args_source is not config.ArgsSource.ARGS


def pytest_xdist_make_scheduler(config, log):
    config.option.loadscopereorder = False
    return _ByPart(config, log) if _is_the_whole_suite(config) else None


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput") and _is_the_whole_suite(config):
        ranks = {part: rank for rank, part in enumerate(_LONGEST_FIRST)}
        items.sort(key=lambda item: ranks.get(_part_of(item.nodeid), len(ranks)))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    """After a folder's last test all fixtures end, as if it were the run's last."""
    if nextitem and _folder_of(nextitem.nodeid) != _folder_of(item.nodeid):
        return runner.pytest_runtest_protocol(item, nextitem=None)
    return None
