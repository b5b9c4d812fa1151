import re
import subprocess
from pathlib import Path

import pytest

from tests.support.server import clean_environment
from tests.support.waiting import wait_for


@pytest.fixture
def model_url(tmp_path, pytestconfig):
    """llama.cpp's server on a free loopback port, with the model that `scripts/setup --model` prepared."""
    command = [
        "llama-server",
        *("--model", pytestconfig.rootpath / ".cache/model.gguf"),
        *("--jinja", "--chat-template-file", Path(__file__).with_name("chat.jinja")),
        *("--host", "127.0.0.1", "--port", "0", "--offline"),
        *("--temp", "0", "--n-predict", "128"),
        *("--threads", "1"),  # its threads spin while they wait, which on a busy machine is far slower
    ]
    log = tmp_path / "llama.log"

    def announcement():
        assert process.poll() is None, log.read_text()
        return re.search(r"listening on (http://\S+)\n", log.read_text())

    with log.open("wb") as output:
        process = subprocess.Popen(command, env=clean_environment(), stdout=output, stderr=output)
    try:
        yield wait_for(announcement, "the model to load", timeout=90)[1] + "/v1"
    finally:
        process.kill()
        process.wait()
