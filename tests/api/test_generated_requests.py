"""No operation of the OpenAPI document answers with a 5xx, or in a way that the document rules out."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.api.generated.confinement import Confinement
from tests.support import probe
from tests.support.needs import need_program, need_root
from tests.support.server import clean_environment
from tests.support.sites import CHECKOUT


def campaign(folder, *options):
    need_root()
    probe.offline()
    alone = ["unshare", "--net", "sh", "-c", '"$0" link set lo up && exec "$@"', need_program("ip")]
    command = [*alone, sys.executable, "-m", "tests.api.generated.campaign", folder, *options]
    with subprocess.Popen(
        command,
        cwd=CHECKOUT,
        env=clean_environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            report, _ = process.communicate()
        finally:
            process.terminate()  # it stops its servers
    assert process.returncode == 0, report


@pytest.mark.timeout(900)
def test_a_few_requests_to_each_operation(tmp_path):
    campaign(tmp_path, "--awkward=2", "--generated=1")


@pytest.mark.slow
@pytest.mark.timeout(7200)
@pytest.mark.parametrize("where", [[], ["--cluster"]], ids=["embedded", "cluster"])
def test_many_requests_to_each_operation(tmp_path, where):
    seed = os.environ.get("ROOST_TESTS_SEED", "1")
    campaign(tmp_path, "--awkward=10000", "--generated=50", f"--seed={seed}", *where)


def test_a_request_names_only_what_the_test_has_set_up(tmp_path):
    body = {
        "attach": "/../elsewhere",
        "settings": {"backend": "host", "image": "any", "mounts": [{"type": "host", "source": "/elsewhere"}]},
    }
    headers = {"Roost-Runtime": '{"setup": "a\\nb", "git": {"url": "https://elsewhere.test"}}'}
    confined = Confinement(tmp_path, "127.0.0.1:1")({"headers": headers, "body": body})
    assert confined["headers"] == {
        "Roost-Runtime": '{"setup": "true #ab", "git": {"url": "http://127.0.0.1:1/https://elsewhere.test"}}'
    }
    [mount] = confined["body"]["settings"].pop("mounts")
    assert confined["body"]["settings"] == {}
    for path in (confined["body"]["attach"], mount["source"]):
        assert Path(path).resolve().is_relative_to(tmp_path.resolve())
