"""Finding the API server, and what is made of one that misbehaves. `tests/kubernetes` has a real one."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from roost.backends.kubernetes.backend import Kubernetes
from roost.config import Config
from roost.errors import SandboxFailed
from tests.cli.command import Roost

SERVE = ("serve", "--backend", "kubernetes")


class _Lost(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.tokens.append(self.headers["Authorization"])
        self.send_error(404)

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy():
    """One that has lost its way to the API server."""
    with HTTPServer(("127.0.0.1", 0), _Lost) as server:
        server.tokens = []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def kubeconfig(proxy, tmp_path):
    names = ("current", "other")
    document = {
        "clusters": [{"name": "own", "cluster": {"server": f"http://127.0.0.1:{proxy.server_port}"}}],
        "users": [{"name": name, "user": {"token": name}} for name in names],
        "contexts": [{"name": name, "context": {"cluster": "own", "user": name}} for name in names],
        "current-context": "current",
    }
    (file := tmp_path / ".kube/config").parent.mkdir()
    file.write_text(json.dumps(document))
    return file


@pytest.fixture
def roost(tmp_path):
    with Roost(tmp_path / "data", tmp_path) as command:
        yield command


def test_the_users_own_kubeconfig_is_not_used_unasked(roost, proxy, kubeconfig, tmp_path):
    usual = {"HOME": str(tmp_path), "KUBECONFIG": str(kubeconfig)}
    assert "set kubernetes_config" in roost.complaint(*SERVE, env=usual)
    assert proxy.tokens == []


@pytest.mark.slow
def test_a_server_without_the_extra_says_so(roost, kubeconfig, tmp_path):
    (tmp_path / "kubernetes_asyncio.py").write_text("raise ImportError('no such package')")
    env = {"PYTHONPATH": str(tmp_path), "ROOST_KUBERNETES_CONFIG": str(kubeconfig)}
    assert "its extra kubernetes" in roost.complaint(*SERVE, env=env)


@pytest.mark.slow
def test_a_server_does_not_start_without_its_cluster(roost, kubeconfig):
    complaint = roost.complaint(*SERVE, env={"ROOST_KUBERNETES_CONFIG": str(kubeconfig)})
    assert "cannot reach the API server" in complaint


@pytest.mark.anyio
@pytest.mark.parametrize(("context", "token"), [(None, "Bearer current"), ("other", "Bearer other")])
async def test_a_pod_is_not_gone_on_the_word_of_a_proxy(proxy, kubeconfig, tmp_path, context, token):
    backend = Kubernetes(Config(data_dir=tmp_path, kubernetes_config=kubeconfig, kubernetes_context=context))
    with pytest.raises(SandboxFailed, match="it answered 404"):
        await backend.find("some/pod")
    assert proxy.tokens == [token]


@pytest.mark.parametrize("text", [None, "", "[", "[1]", "{}", "current-context: missing\ncontexts: []"])
def test_a_kubeconfig_that_is_of_no_use_is_named(tmp_path, text):
    file = tmp_path / "kubeconfig"
    if text is not None:
        file.write_text(text)
    report = Kubernetes(Config(data_dir=tmp_path, kubernetes_config=file)).examine()
    assert not report.usable
    assert report.checks[0].detail.startswith(f"cannot use {file}: ")


def test_no_server_is_guessed_for_a_cluster_that_names_none(kubeconfig, tmp_path, proxy):
    # Whatever were sent would go by way of the test's own proxy.
    kubeconfig.write_text(kubeconfig.read_text().replace('"server"', '"proxy-url"'))
    report = Kubernetes(Config(data_dir=tmp_path, kubernetes_config=kubeconfig)).examine()
    assert (report.checks[0].detail.endswith("names no server"), proxy.tokens) == (True, [])
