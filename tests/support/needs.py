"""Components that some tests need. Under `scripts/test --full`, a missing one is a failure."""

import os
import shutil

import pytest


def need(available, what):
    if not available:
        (pytest.fail if os.environ.get("ROOST_TESTS_FULL") else pytest.skip)(f"needs {what}")
    return available


def need_program(name):
    return need(shutil.which(name), name)


def need_root():
    need(os.geteuid() == 0, "root")
