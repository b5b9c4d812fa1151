import json
import re
import signal
import subprocess
import tomllib
from contextlib import ExitStack, closing
from pathlib import Path

import anyio
import pytest

from roost.backends.kubernetes import backend, manifests
from roost.backends.kubernetes.backend import Kubernetes
from roost.config import Config
from roost.schema.limits import Limits
from tests.support.engines import BUSYBOX, CACHE, DEBIAN
from tests.support.kubernetes import ADDRESS
from tests.support.relay import Relay
from tests.support.server import ROOST, alive, clean_environment, error_of
from tests.support.sites import CHECKOUT, Clustered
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
    assert spec["volumes"][0]["emptyDir"] == {"sizeLimit": "1044Mi"}
    sandbox, keeper = spec["containers"]
    assert sandbox["resources"] == {
        "requests": {"cpu": "50m", "memory": "128Mi"},
        "limits": {"cpu": "500m", "memory": "248Mi"},
    }
    assert keeper["resources"]["limits"] == {"cpu": "1", "memory": "512Mi"}
    assert inside.startswith("user\n")
    for fact in ("CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2", "overlay / overlay ro,"):
        assert fact in inside
    assert "serviceaccount" not in inside
    assert "KUBERNETES" not in inside
    assert "denied" in server.run(workspace, f"echo > {sandbox['terminationMessagePath']}")["stderr"]
    assert server.status(workspace)["usage"]["memory_mb"] is None
    assert server.run(workspace, "python -c 'b\"x\" * 400 * 2**20'")["signal"] == "SIGKILL"
    assert server.sh(workspace, "echo kept > a; cat a") == "kept\n"

    server.change(workspace, limits={"memory_mb": 600})
    assert server.sh(workspace, "python -c 'b\"x\" * 400 * 2**20'; cat a") == "kept\n"
    assert names(server.pods(workspace)) != names([pod])


def test_the_guest_keeps_to_the_limits_on_the_disk(server, create):
    workspace = create(limits={"disk_mb": 10, "files": 200})
    for filler, cause in {
        "for n in $(seq 200); do head -c 2M /dev/zero > $n || exit; sleep 0.01; done": "disk_mb is 10",
        "for n in $(seq 2000); do mkdir $n; sleep 0.005; done": "files is 200",
    }.items():
        result = server.run(workspace, filler)
        assert cause in str(result["cause"]), result
        server.sh(workspace, "rm -r *")


def test_what_it_cannot_honour_is_refused_by_name(server):
    for name, body in {
        "attach": {"attach": str(server.folder())},
        "read_only": {"settings": {"read_only": ["src"]}},
        "hidden": {"settings": {"hidden": ["keys"]}},
        "mounts": {"settings": {"mounts": [{"type": "memory", "path": "scratch", "size_mb": 1}]}},
        "root": {"settings": {"root": True}},
        "devices": {"settings": {"devices": ["example.test/gpu=0"]}},
        "limits.pids": {"settings": {"limits": {"pids": 100}}},
        "limits.io_mbps": {"settings": {"limits": {"io_mbps": 100}}},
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


@pytest.mark.timeout(300)
def test_a_pod_that_its_node_evicts_is_lost_too(server, own):
    small = {"spec": {"volumes": [{"name": "files", "emptyDir": {"sizeLimit": "2Mi"}}]}}
    cramped = own(server.twin(pod=small))
    cramped.sh(workspace := cramped.create(), "head -c 4M /dev/zero > ~/large")
    wait_for(lambda: cramped.events(workspace, "copy.lost"), "kubelet to count", timeout=200, pause_s=1)
    assert not cramped.pods()
    assert cramped.sh(workspace, "ls ~") == ""


def test_a_stopped_sandboxs_pod_is_deleted_unless_it_has_what_cannot_be_saved(server, create):
    locked, plain = create(), create()
    server.sh(locked, "echo secret > a; chmod 0 a")
    server.sh(plain, "echo kept > ~/b")
    for each in (locked, plain):
        server.call("POST", f"/sandboxes/{each}/stop")
    wait_for(lambda: not server.pods(plain), "the eviction", timeout=90, pause_s=1)
    assert "cannot be read" in error_of(server.api.delete(f"/sandboxes/{locked}"), 409, "conflict")["message"]
    assert server.sh(locked, "chmod 600 a; cat a") == "secret\n"
    assert server.sh(plain, "cat ~/b") == "kept\n"


def test_a_broken_or_silent_connection_ends_the_processes_and_not_the_files(server, node):
    with Relay(node.url) as network:
        far = server.twin()
        kubeconfig = Path(far.env["ROOST_KUBERNETES_CONFIG"])
        kubeconfig.write_text(kubeconfig.read_text().replace(node.url, network.url.replace("http", "https")))
        with closing(far.start()):
            workspace = far.create()

            def start_a_sleeper():
                far.sh(workspace, "echo unsaved >> ~/b; sleep 600 &")
                return wait_for(lambda: far.descendants("sleep"))[0]

            sleeper = start_a_sleeper()
            network.cut()
            wait_for(lambda: not alive(sleeper), "the process to end")
            assert wait_for(lambda: far.status(workspace)["error"])["code"] == "sandbox_lost"

            sleeper = start_a_sleeper()
            far.process.send_signal(signal.SIGSTOP)
            try:
                wait_for(lambda: not alive(sleeper), "the process to end", timeout=60, pause_s=0.5)
            finally:
                far.process.send_signal(signal.SIGCONT)
            wait_for(lambda: far.status(workspace)["error"])
            assert far.sh(workspace, "cat ~/b") == "unsaved\n" * 2
            assert not far.events(workspace, "copy.lost")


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


def test_a_pod_that_stays_pending_is_cleared_but_only_when_it_is_long_overdue(node, tmp_path, monkeypatch):
    namespace = node.namespace()
    settings = {"config": node.kubeconfig, "namespace": namespace, "start_s": 0.1}
    config = Config(data_dir=tmp_path, **{f"kubernetes_{name}": value for name, value in settings.items()})
    manual = (CHECKOUT / "docs/containers.md").read_text()
    patch = tomllib.loads(re.search(r"```toml\n(.*?)```", manual, re.S)[1])  # it asks for another node
    pod = manifests.pod(config.model_copy(update=patch), DEBIAN, Limits(memory_mb=2048))
    for name, labels in {"ours": manifests.OURS, "foreign": {}}.items():
        node.apply(pod | {"metadata": {"name": name, "namespace": namespace, "labels": labels}})

    def left_by_a_new_worker():
        anyio.run(Kubernetes(config).tend, [])
        return node.get("-n", namespace, "pods")["items"]

    _, ours = left_by_a_new_worker()
    assert ours["spec"]["containers"][0]["resources"]["requests"] == {"cpu": "50m", "memory": "1Gi"}
    monkeypatch.setattr(backend, "_FORSAKEN_S", 0)
    assert names(left_by_a_new_worker()) == ["foreign"]


def test_a_restart_saves_its_copies_and_sweeps_only_its_own_leftovers(server, node, workspace, sh, own):
    sh("true")
    crashed = own(server.twin())
    crashed.sh(its := crashed.create(), "echo unsaved > ~/b")
    [pod] = crashed.pods()
    crashed.kill()
    node.replica(pod, "unrecorded")
    crashed.start()
    wait_for(lambda: "unrecorded" not in names(crashed.pods()), "the sweep")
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


def test_a_workspace_moves_into_a_pod_and_out_and_has_the_images_variables_alone(server, node, own):
    image, odd = "localhost/odd:test", {"Env": ["PATH=/odd:/usr/bin", "ODD=yes"], "User": "0"}
    node.add_image(image, (CACHE / "images/debian.tar").read_bytes(), Entrypoint=["/bin/false"], **odd)
    mixed = server.twin()
    mixed.env |= {"ROOST_BACKEND": "bubblewrap", "ROOST_IMAGE": image}
    own(mixed).sh(workspace := mixed.create(), "echo local > a")
    mixed.change(workspace, backend="kubernetes")
    said = mixed.sh(workspace, "cat a; echo $ODD $(id -un) ${PATH#*/roost/bin:}; echo remote > a")
    assert (said, len(mixed.pods())) == ("local\nyes user /odd:/usr/bin\n", 1)
    mixed.change(workspace, backend=None)
    assert (mixed.sh(workspace, "cat a"), mixed.pods()) == ("remote\n", [])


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


def test_a_service_account_serves_and_need_not_make_a_policy_that_is_there(node, tmp_path):
    namespace = node.namespace()
    account = json.loads(node.account(namespace, Clustered.documented_rules()[:-1]).read_text())
    (tmp_path / "token").write_text(account["users"][0]["user"]["token"])
    (tmp_path / "ca.crt").write_text((node.folder / "ca.pem").read_text())
    place = "/run/secrets/kubernetes.io"
    mounting = (
        f'mount -t tmpfs own /run && mkdir -p {place} && ln -s "$0" {place}/serviceaccount && exec "$@"'
    )
    as_in_a_pod = ["unshare", "--mount", "sh", "-c", mounting, tmp_path]
    env = clean_environment(
        KUBERNETES_SERVICE_HOST="127.0.0.1",
        KUBERNETES_SERVICE_PORT=node.url.rpartition(":")[2],
        ROOST_KUBERNETES_NAMESPACE=namespace,
        ROOST_DATA_DIR=tmp_path / "data",
    )

    def doctor():
        command = [*as_in_a_pod, *ROOST, "doctor", "--backend=kubernetes"]
        return subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True)

    assert "create networkpolicies" in " ".join(doctor().stdout.split())
    node.apply(manifests.merged(manifests.POLICY, {"metadata": {"namespace": namespace}}))
    assert doctor().returncode == 0
    assert not node.get("-n", namespace, "pods")["items"]
