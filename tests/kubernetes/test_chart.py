"""The chart, installed on the node with the image of deploy/Dockerfile, on real PostgreSQL and MinIO."""

import json
import secrets
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
import trustme

from tests.support import builds
from tests.support.chat import Chat
from tests.support.deployed import PATIENCE_S, Deployed, leading_to
from tests.support.kubernetes import ADDRESS
from tests.support.minio import KEY, SECRET
from tests.support.model import KEY as MODEL_KEY
from tests.support.model import Reply, call
from tests.support.origins import Listening
from tests.support.sites import CHECKOUT
from tests.support.waiting import wait_for

pytestmark = pytest.mark.timeout(3600)  # the first may have to build the image

WORKERS = {"roost-workers-0", "roost-workers-1"}


class Release(Deployed):
    """Since the node has no kube-proxy, `api` goes to a Pod that the Service lists."""

    def __init__(self, node, namespace, values):
        self.node, self.namespace, self.sandboxes = node, namespace, values["sandboxes"]["namespace"]
        self._values = values

    def install(self, *flags):
        chart = ["roost", CHECKOUT / "deploy/helm/roost", "--namespace", self.namespace, "--values=-"]
        self.node.helm("upgrade", "--install", *chart, *flags, input=json.dumps(self._values).encode())
        for each in ("deployment/roost-servers", "statefulset/roost-workers"):
            self.kubectl("rollout", "status", "--timeout=9m", each)
        address, port = wait_for(self._endpoint, "the Service to have a server", pause_s=0.5)
        super().__init__(
            f"http://127.0.0.1:{self.node.reach(address, port)}", self._values["secrets"]["token"]
        )
        for name in WORKERS:
            self.await_worker(name, "ready")

    def uninstall(self):
        """As the manual says to."""
        self.api.close()
        workers = "--selector=app.kubernetes.io/component=workers"
        self.kubectl("scale", "statefulset", "roost-workers", "--replicas=0")
        self.kubectl("wait", "pods", workers, "--for=delete", "--timeout=9m")
        left = self.node.get("--namespace", self.sandboxes, "pods")["items"]
        self.node.helm("uninstall", "roost", "--namespace", self.namespace)
        assert not left

    def kubectl(self, *arguments, **options):
        return self.node.kubectl("--namespace", self.namespace, *arguments, **options)

    def found(self, *arguments):
        return self.node.get("--namespace", self.namespace, *arguments)

    def pods_of(self, workspace):
        selector = f"--selector=roost/workspace={workspace}"
        return self.node.get("--namespace", self.sandboxes, "pods", selector)["items"]

    def _endpoint(self):
        [listed] = self.found("endpointslices", "--selector=kubernetes.io/service-name=roost")["items"]
        ready = [each["addresses"][0] for each in listed["endpoints"] or [] if each["conditions"]["ready"]]
        return ready and (ready[0], listed["ports"][0]["port"])


@pytest.fixture(scope="module")
def release(node, postgres, minio, scripted):
    node.import_archive(builds.roost_image().read_bytes())
    namespace, authority = node.namespace(), trustme.CA()
    issued = authority.issue_cert("worker")
    pems = {
        "ca.crt": authority.cert_pem,
        "tls.crt": issued.cert_chain_pems[0],
        "tls.key": issued.private_key_pem,
    }
    metadata = {"name": "tls", "namespace": namespace}
    texts = {name: pem.bytes().decode() for name, pem in pems.items()}
    node.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": texts})

    with ExitStack() as stack:

        def for_pods(url):
            near, parts = stack.enter_context(Listening(leading_to(url), "127.0.0.1")), urlsplit(url)
            return url.replace(f"{parts.hostname}:{parts.port}", f"{ADDRESS}:{node.offer(near.port)}")

        repository, tag = builds.IMAGE.split(":")
        small = {"resources": {"requests": {"cpu": "50m"}}}
        values = {
            "image": {"repository": repository, "tag": tag, "pullPolicy": "Never"},
            "settings": {
                "store_url": minio.new_prefix(),
                "s3_endpoint": for_pods(minio.url),
                "model": "openai-compatible:scripted",
                "model_url": for_pods(f"{scripted.url}/v1"),
                "lease_s": 60,  # so that no lease lapses on a busy machine
                "drain_s": 240,
            },
            "secrets": {
                "database_url": for_pods(postgres.new_database()),
                "token": f"$(HOME){secrets.token_hex(24)}",
                "secret_key": secrets.token_hex(24),
                "s3_access_key": KEY,
                "s3_secret_key": SECRET,
                "model_key": MODEL_KEY,
            },
            "clusterTlsSecret": "tls",
            "sandboxes": {"namespace": f"{namespace}-sandboxes"},
            "ingress": {"enabled": True, "host": "roost.example.com"},
            "servers": small | {"autoscaling": {"enabled": True, "minReplicas": 1}},
            "workers": small | {"autoscaling": {"enabled": True}},
        }
        release = Release(node, namespace, values)
        stack.callback(node.kubectl, "delete", "namespace", namespace)
        release.install()
        yield release
        release.uninstall()


def test_an_agent_works_in_a_pod(release, model):
    model.script(call("exec", command="python -c 'print(6 * 7)' > answer; id -u; rg -c 42 answer"), "Done.")
    chat = Chat(release)
    chat.wait(chat.send("Work it out."), timeout=PATIENCE_S)
    assert release.get(chat.workspace, "answer") == b"42\n"
    assert "61000\n1" in chat.told()[0]
    assert model.requests[-1].key == MODEL_KEY

    [pod] = release.pods_of(chat.workspace)
    assert (release.node.volume(pod, "files") / "workspace/answer").read_text() == "42\n"
    assert all(each["url"].startswith("https://") for each in release.workers().values())
    release.check()


def test_deleting_a_workers_pod_drains_it_and_the_run_goes_on_with_its_files(release, model):
    chat, gate = Chat(release), model.gate()
    model.script(
        call("exec", command="echo once >> log; echo unsaved > ~/note"),
        Reply("Now read them.", call("exec", command="cat log ~/note").calls, gate=gate),
        "Done.",
    )
    run = chat.send("Work.")
    wait_for(lambda: len(model.requests) == 2, "the model to be asked again", timeout=PATIENCE_S)
    old, [old_pod] = release.status(chat.workspace)["worker"], release.pods_of(chat.workspace)

    release.kubectl("delete", "pod", old, "--wait=false")
    release.await_worker(old, "draining")
    gate.set()
    chat.wait(run, timeout=PATIENCE_S)
    assert "once\nunsaved" in chat.told()[-1]
    assert len(model.requests) == 3
    assert {release.status(chat.workspace)["worker"]} == WORKERS - {old}
    assert not release.events(chat.workspace, "copy.lost")

    release.await_worker(old, "ready")
    [new_pod] = release.pods_of(chat.workspace)
    assert new_pod["metadata"]["uid"] != old_pod["metadata"]["uid"]
    release.check()


def test_a_changed_setting_replaces_every_process_and_loses_no_file(release):
    release.sh(workspace := release.create(), "echo kept > ~/note")
    release.api.close()
    release.install("--set=settings.max_active=7")
    assert [each["max_active"] for each in release.workers().values()] == [7, 7]
    assert release.sh(workspace, "cat ~/note") == "kept\n"
    assert not release.events(workspace, "copy.lost")


def test_only_workers_have_rights_and_only_over_sandboxes(release):
    def rights(role, namespace):
        account = f"--as=system:serviceaccount:{release.namespace}:{role}"
        listed = release.node.kubectl("auth", "can-i", "--list", "--namespace", namespace, account)
        return {" ".join(line.split()) for line in listed.splitlines()}

    anyones = rights("default", release.namespace)
    assert rights("roost-workers", release.sandboxes) - anyones == {
        "pods [] [] [create get list delete]",
        "pods/exec [] [] [create get]",
        "networkpolicies.networking.k8s.io [] [roost-sandboxes] [get]",
    }
    assert rights("roost-workers", release.namespace) == anyones
    assert rights("roost-servers", release.namespace) == rights("roost-servers", release.sandboxes) == anyones


def test_a_server_answers_to_the_names_of_its_service_and_its_ingress(release):
    names = ["roost", f"roost.{release.namespace}.svc:8787", "roost.example.com", "other.example.com"]
    assert [release.api.get("/system", headers={"Host": name}).status_code for name in names] == [200] * 3 + [
        403
    ]


def test_the_budgets_and_the_autoscalers_find_their_pods(release):
    def counts(kind, field):
        return {each["metadata"]["name"]: each["status"].get(field) for each in release.found(kind)["items"]}

    for asked in [
        ("poddisruptionbudgets", "currentHealthy"),
        ("horizontalpodautoscalers", "currentReplicas"),
    ]:
        wanted = {"roost-servers": 1, "roost-workers": 2}
        wait_for(lambda asked=asked, wanted=wanted: counts(*asked) == wanted, asked[0], timeout=90, pause_s=1)


def test_the_doctor_finds_a_worker_well(release):
    said = release.kubectl("exec", "roost-workers-0", "--", "roost", "doctor")
    assert "PostgreSQL" in said
    assert f"all that it needs in the namespace {release.sandboxes}" in " ".join(said.split())
