import json
import subprocess
from contextlib import ExitStack, closing

import anyio
import pytest

from roost.backends.kubernetes.backend import Kubernetes
from roost.config import Config
from tests.support.engines import BUSYBOX
from tests.support.kubernetes import ADDRESS
from tests.support.relay import Relay
from tests.support.server import ROOST, error_of
from tests.support.sites import Clustered
from tests.support.trees import last_checkpoint
from tests.support.waiting import wait_for


@pytest.fixture
def server(site):
    return site("kubernetes")


@pytest.fixture
def own():
    """Starts a site that lasts as long as the test."""
    with ExitStack() as stack:
        yield lambda site: stack.enter_context(closing(site.start()))


def failure(server, **settings):
    """Why a sandbox with these settings does not start."""
    workspace = server.create(settings=settings)
    return error_of(server.api.post(f"/sandboxes/{workspace}/start"), 503, "sandbox_failed")


def names(pods):
    return [pod["metadata"]["name"] for pod in pods]


def test_the_pod_is_restricted_has_its_limits_and_no_token(server, create):
    workspace = create(limits={"cpus": 0.5, "memory_mb": 200, "disk_mb": 10})
    inside = server.sh(workspace, "id -un; cat /proc/self/status /proc/mounts; env")
    [pod] = server.pods(workspace)
    spec = pod["spec"]
    assert (spec["automountServiceAccountToken"], spec["enableServiceLinks"]) == (False, False)
    assert [volume.keys() - {"name"} for volume in spec["volumes"]] == [{"emptyDir"}] * 2
    assert spec["containers"][0]["resources"]["limits"] == {"cpu": "500m", "memory": "248Mi"}
    assert inside.startswith("user\n")
    for fact in ("CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2", "overlay / overlay ro,"):
        assert fact in inside
    assert "serviceaccount" not in inside
    assert "KUBERNETES" not in inside
    assert server.run(workspace, "python -c 'b\"x\" * 400 * 2**20'")["signal"] == "SIGKILL"
    assert server.sh(workspace, "echo kept > a; cat a") == "kept\n"

    server.change(workspace, limits={"memory_mb": 600})
    assert server.sh(workspace, "python -c 'b\"x\" * 400 * 2**20'; cat a") == "kept\n"
    assert names(server.pods(workspace)) != names([pod])


def test_what_it_cannot_honour_is_refused_by_name(server):
    for name, body in {
        "attach": {"attach": str(server.folder())},
        "read_only": {"settings": {"read_only": ["src"]}},
        "root": {"settings": {"root": True}},
        "devices": {"settings": {"devices": ["example.test/gpu=0"]}},
        "limits.pids": {"settings": {"limits": {"pids": 100}}},
    }.items():
        assert name in error_of(server.refusal(**body), 400, "unsupported")["message"]


def test_the_way_out_is_the_proxy_and_a_cluster_that_ignores_policies_is_noticed(server, node, own):
    with Relay(server.url) as canary:
        port = canary.server_address[1]
        directly = f"curl -sm 5 --noproxy '*' http://{ADDRESS}:{node.offer(port)}/directly"
        shut = server.twin()
        shut.env["ROOST_ALLOWED_PRIVATE"] = "127.0.0.1"
        workspace = own(shut).create()
        assert shut.run(workspace, directly)["exit_code"] != 0
        shut.sh(workspace, f"curl -s --noproxy '' {canary.url}/proxied")
        assert (b"/directly" in canary.requests, b"/proxied" in canary.requests) == (False, True)
        assert shut.status(workspace)["enforced"]["network"]

        lax = own(Clustered(node.namespace(policies=False)))
        assert "kubernetes_open_network" in failure(lax)["hint"]
        frank = own(lax.twin(open_network=True))
        frank.sh(workspace := frank.create(), directly)
        assert not frank.status(workspace)["enforced"]["network"]
        error_of(frank.refusal(settings={"network": {"mode": "none"}}), 400, "unsupported")


def test_a_loosened_policy_stops_new_pods_and_a_deleted_one_is_made_again(server, node, workspace, sh):
    sh("true")
    policy = ["-n", server.namespace, "networkpolicy/roost-sandboxes"]
    node.kubectl("patch", *policy, "--type=merge", "-p", json.dumps({"spec": {"egress": [{}]}}))
    try:
        assert "no longer denies" in failure(server)["message"]
    finally:
        node.kubectl("delete", *policy)
    server.evict(workspace)
    sh("true")
    assert "egress" not in node.get(*policy)["spec"]


def test_a_deleted_pod_is_reported_and_its_workspace_goes_on_from_the_last_checkpoint(
    server, node, workspace, sh
):
    sh("echo kept > a")
    wait_for(lambda: last_checkpoint(server, workspace))
    sh("echo unsaved > ~/b")
    [first] = names(server.pods(workspace))
    node.kubectl("-n", server.namespace, "delete", "pod", first)
    assert "last checkpoint" in wait_for(lambda: server.events(workspace, "copy.lost"))[0]["message"]
    assert sh("cat a; ls ~") == "kept\n"
    assert first not in names(server.pods(workspace))


def test_files_outlive_the_sandboxs_container(server, node, workspace, sh):
    sh("echo unsaved > ~/b")
    [pod] = server.pods(workspace)
    subprocess.run(["kill", "-KILL", *map(str, node.pids(pod)["sandbox"])], check=False)
    wait_for(lambda: server.status(workspace)["error"])
    assert sh("cat ~/b") == "unsaved\n"
    assert not server.events(workspace, "copy.lost")


def test_a_pod_lasts_as_long_as_its_worker_and_another_then_clears_it(node, own):
    doomed = own(Clustered(timeout_s=10))
    running, stopped = doomed.create(), doomed.create()
    doomed.sh(running, "true")
    doomed.sh(stopped, "true")
    doomed.call("POST", f"/sandboxes/{stopped}/stop")
    pulse, beats = node.volume(doomed.pods(stopped)[0], "files") / "metadata/pulse", set()
    wait_for(lambda: beats.add(pulse.stat().st_mtime) or max(beats) - min(beats) > 12, "the timeout to pass")
    assert [pod["status"]["phase"] for pod in doomed.pods()] == ["Running"] * 2

    doomed.run(running, "while :; do kill -STOP 1; touch /run/roost/pulse; sleep 1; done", background=True)
    for process in doomed.descendants("roost-guest"):
        process.parent().suspend()  # the relay, which would end that command
    doomed.kill()
    wait_for(lambda: {pod["status"]["phase"] for pod in doomed.pods()} == {"Succeeded"}, "the Pods to end")
    own(doomed.twin())
    wait_for(lambda: not doomed.pods(), "the Pods to be cleared")


def test_a_restart_saves_its_copies_and_sweeps_only_its_own_leftovers(server, node, workspace, sh, own):
    sh("true")
    crashed = own(server.twin())
    crashed.sh(its := crashed.create(), "echo unsaved > ~/b")
    [pod] = crashed.pods()
    crashed.kill()
    node.replica(pod, "unrecorded")
    crashed.start()
    wait_for(lambda: names(crashed.pods()) == names([pod]), "the sweep")
    assert crashed.sh(its, "cat ~/b") == "unsaved\n"
    crashed.stop()
    assert not crashed.pods()

    [theirs] = names(server.pods(workspace))
    another = Config(data_dir=crashed.data_dir, kubernetes_config=crashed.env["ROOST_KUBERNETES_CONFIG"])
    anyio.run(Kubernetes(another).destroy, f"{server.namespace}/{theirs}")
    assert not server.pods(workspace)


def test_the_runtime_class_and_the_patch_reach_the_pod(server, node, own):
    node.apply(
        {
            "apiVersion": "node.k8s.io/v1",
            "kind": "RuntimeClass",
            "metadata": {"name": "own"},
            "handler": "runc",
        }
    )
    sandbox = {"name": "sandbox", "env": [{"name": "PATCHED", "value": "yes"}]}
    patched = own(server.twin(runtime_class="own", pod={"spec": {"containers": [sandbox]}}))
    assert patched.sh(patched.create(), "echo $PATCHED") == "yes\n"
    assert patched.pods()[0]["spec"]["runtimeClassName"] == "own"


def test_a_pod_that_cannot_start_is_explained_and_removed(server, own):
    before = names(server.pods())
    assert "cannot pull localhost/missing:1" in failure(server, image="localhost/missing:1")["message"]
    assert "python3: not found" in failure(server, image=BUSYBOX)["message"]
    assert set(names(server.pods())) <= set(before)
    choosy = own(server.twin(start_s=2, pod={"spec": {"nodeSelector": {"pool": "none"}}}))
    assert "didn't match Pod's node affinity/selector" in failure(choosy)["message"]
    assert not choosy.pods()


def test_a_missing_right_is_named_by_the_doctor_and_at_a_start(server, node, own):
    def doctor():
        done = subprocess.run([*ROOST, "doctor", "--json", "--backend=kubernetes"], env=demoted.env, **quiet)
        [report] = [each for each in json.loads(done.stdout)["backends"] if each["name"] == "kubernetes"]
        return done.returncode, report["checks"][-1]["detail"]

    demoted, quiet = own(server.twin()), {"stdout": subprocess.PIPE}
    assert doctor()[0] == 0
    role = ["-n", server.namespace, "role", demoted.env["ROOST_KUBERNETES_CONFIG"].rpartition("/")[2]]
    for rule, complaint in ((1, "answered 403"), (0, 'cannot create resource "pods"')):
        node.kubectl(
            "patch", *role, "--type=json", "-p", json.dumps([{"op": "remove", "path": f"/rules/{rule}"}])
        )
        error = failure(demoted)
        assert (complaint in error["message"], "Role" in error["hint"]) == (True, True), error
    code, detail = doctor()
    assert (code, "create pods, " in detail, "get pods/exec" in detail) == (1, True, True)
