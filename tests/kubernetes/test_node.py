"""What the other tests here take for granted."""

import httpx2

from tests.support.engines import BUSYBOX
from tests.support.kubernetes import ADDRESS
from tests.support.relay import Relay
from tests.support.server import DIRECT


def test_the_host_and_a_pod_reach_each_other_and_helm_reaches_the_cluster(node):
    namespace = node.namespace(level="baseline")
    serve = "mkdir /www; echo hello > /www/page; exec httpd -f -p 8080 -h /www"
    node.kubectl("-n", namespace, "run", "web", f"--image={BUSYBOX}", "--command", "--", "sh", "-c", serve)
    node.kubectl("-n", namespace, "wait", "--for=condition=Ready", "pod/web", "--timeout=60s")
    url = f"http://127.0.0.1:{node.reach(node.get('-n', namespace, 'pod/web')['status']['podIP'], 8080)}"
    assert httpx2.get(f"{url}/page", **DIRECT).text == "hello\n"
    with Relay(url) as on_the_host:
        back = f"http://{ADDRESS}:{node.offer(on_the_host.server_address[1])}/page"
        assert node.kubectl("-n", namespace, "exec", "web", "--", "wget", "-qO-", back) == "hello\n"
        assert b"GET /page" in on_the_host.requests
    assert node.helm("list", "-n", namespace, "-o", "json").strip() == "[]"
