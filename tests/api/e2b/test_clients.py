"""Whole programs, which find the server as a user's would: by what `roost env` prints."""

import json
import subprocess
import sys

import pytest
import trustme

from tests.support.e2b import CLIENTS, PROGRAMS, need_clients, run, run_javascript
from tests.support.model import call
from tests.support.origins import CorporateProxy, Listening
from tests.support.server import ROOST


def exports(server):
    printed = subprocess.run([*ROOST, "env", "--json"], env=server.env, capture_output=True, check=True)
    return json.loads(printed.stdout)


@pytest.fixture(scope="module")
def env(server):
    need_clients()
    return exports(server)


def test_an_old_python_sdk(env):
    assert run(CLIENTS / "agents/bin/python", PROGRAMS / "tour.py", env=env) == "2.31.0"


@pytest.mark.slow
def test_the_javascript_sdk(env, tmp_path):
    assert run_javascript("tour.mjs", env=env, folder=tmp_path) == "done"


@pytest.mark.slow
def test_the_openai_agents_sdk(server, env, model):
    model.script(call("exec_command", cmd="tr a-z A-Z < docs/task.txt > answer.txt"), "Done.")
    sandbox_id = run(
        CLIENTS / "agents/bin/python", PROGRAMS / "agents_sandbox.py", f"{model.url}/v1", env=env
    )

    assert server.get(sandbox_id, "answer.txt") == b"FROM THE MANIFEST\n"
    server.call("DELETE", f"/workspaces/{sandbox_id}")


@pytest.mark.slow
def test_with_tls_the_domain_is_enough(start_server, tmp_path):
    authority, certificate = trustme.CA(), tmp_path / "wildcard.pem"
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    authority.issue_cert("*.roost.localhost").private_key_and_cert_chain_pem.write_to_path(certificate)
    server = start_server(
        ROOST_TLS_CERT=certificate, ROOST_TLS_PORT=0, ROOST_PREVIEW_DOMAIN="roost.localhost"
    )
    env = {name: value for name, value in exports(server).items() if not name.endswith("_URL")}

    with Listening(CorporateProxy) as proxy:  # it stands in for a wildcard in the DNS
        proxy.target = ("127.0.0.1", int(env["E2B_DOMAIN"].split(":")[1]))
        env |= {"HTTPS_PROXY": f"http://{proxy.place}", "SSL_CERT_FILE": tmp_path / "authority.pem"}
        assert run(sys.executable, PROGRAMS / "tour.py", env=env)
    assert any("49983-w" in each for each in proxy.heard)
