"""What the chart makes of its values. This needs Helm, and no node."""

import base64
import importlib.metadata
import json
import re
import subprocess
import tomllib

import pytest
import yaml

from roost.backends.kubernetes.manifests import POLICY
from roost.config import Config
from tests.support.engines import CACHE
from tests.support.needs import need
from tests.support.sites import CHECKOUT
from tests.test_docs import blocks

CHART = CHECKOUT / "deploy/helm/roost"
SECRETS = {"database_url": "postgresql://roost@db/roost", "token": "token", "secret_key": "k" * 32}
LEAST = {"image": {"repository": "example/roost"}, "settings": {"store_url": "s3://a/b"}, "secrets": SECRETS}
ODD = "a: \"b\" 'c' #d\n- {{ .Release.Name }} $(HOME) \\n \t<é😀>\n"


@pytest.fixture
def helm(tmp_path):
    need((program := CACHE / "kubernetes/bin/helm").exists(), "Helm in .cache")

    def run(*arguments, values):
        """Its values are LEAST, and then these."""
        (tmp_path / "least").write_text(json.dumps(LEAST))
        (tmp_path / "values").write_text(json.dumps(values, ensure_ascii=False))
        command = [program, *arguments, "--values=least", "--values=values"]
        return subprocess.run(command, cwd=tmp_path, env={"HOME": tmp_path}, capture_output=True, text=True)

    return run


@pytest.fixture
def render(helm):
    def objects(release="roost", **values):
        done = helm("template", release, CHART, "--namespace=own", values=values)
        assert done.returncode == 0, done.stderr
        found = filter(None, yaml.safe_load_all(done.stdout))
        return {f"{each['kind']}/{each['metadata']['name']}": each for each in found}

    return objects


def settings_in(objects):
    return tomllib.loads(objects["ConfigMap/roost"]["data"]["roost.toml"])


def pods_in(objects):
    return [
        objects[each]["spec"]["template"]
        for each in ("Deployment/roost-servers", "StatefulSet/roost-workers")
    ]


def secrets_of(pod):
    found = [each.get("valueFrom", {}).get("secretKeyRef") for each in pod["spec"]["containers"][0]["env"]]
    return {each["key"]: each["name"] for each in found if each}


def test_it_passes_lint_and_has_the_packages_version(helm):
    everything = {"ingress": {"enabled": True, "host": "a.example"}, "clusterTlsSecret": "tls"}
    for values in ({}, everything | {"workers": {"autoscaling": {"enabled": True}}}):
        done = helm("lint", "--strict", CHART, values=values)
        assert done.returncode == 0, done.stdout + done.stderr
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == importlib.metadata.version(
        "roost"
    )


def test_the_manuals_values_make_valid_settings(render):
    [values] = map(yaml.safe_load, blocks(CHECKOUT / "docs/deploying.md", "yaml"))
    objects = render(**values, secrets=None)
    config = Config(**settings_in(objects), **SECRETS)
    assert (config.backend, config.image) == (
        "kubernetes",
        pods_in(objects)[1]["spec"]["containers"][0]["image"],
    )


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"image": {"repository": ""}}, "image.repository is required"),
        ({"settings": {"store_url": ""}}, "settings.store_url is required"),
        ({"secrets": None}, "secrets.database_url is required"),
        ({"secrets": {"secret_key": "short"}}, "secret_key"),
        ({"secrets": {"tokn": "x"}}, "tokn"),
        ({"existingSecret": "mine"}, "not both"),
        ({"settings": {"token": "x"}}, "give it as secrets.token"),
        ({"settings": {"worker_id": "x"}}, "settings.worker_id is the chart's"),
        ({"settings": {"drain_s": "soon"}}, "drain_s"),
        ({"workers": {"replica": 3}}, "replica"),
        ({"servers": {"podSpec": {"containers": [{"name": "a"}]}}}, "servers.podSpec.containers is"),
        ({"workers": {"podSpec": {"terminationGracePeriodSeconds": 5}}}, "workers.podSpec.termination"),
        ({"ingress": {"enabled": True}}, "ingress.host is required"),
        ({"sandboxes": {"namespace": "own"}}, "must not be the release's"),
    ],
)
def test_bad_values_are_refused_by_name(helm, values, complaint):
    done = helm("template", "roost", CHART, "--namespace=own", values=values)
    assert done.returncode != 0
    assert complaint in done.stderr


def test_values_arrive_as_they_were_given(render):
    patch = {"metadata": {"annotations": {ODD: ODD}}, "spec": {"priority": 2_000_000, "tolerations": [{}]}}
    given = {
        "model": ODD,
        "kubernetes_pod": patch,
        "allowed_images": [],
        "s3_machine_role": False,
        "idle_s": 0.5,
    }
    own = {"env": [{"name": "A", "value": ODD}], "podAnnotations": {"a": ODD}, "podLabels": {"b": "no"}}
    objects = render(
        settings=given, secrets={"model_key": ODD}, workers=own, service={"annotations": {"a": ODD}}
    )

    assert json.dumps([settings_in(objects)[key] for key in given]) == json.dumps([*given.values()])
    assert base64.b64decode(objects["Secret/roost"]["data"]["model_key"]).decode() == ODD
    assert objects["Service/roost"]["metadata"]["annotations"] == {"a": ODD}
    _, worker = pods_in(objects)
    assert (worker["metadata"]["annotations"]["a"], worker["metadata"]["labels"]["b"]) == (ODD, "no")
    assert worker["spec"]["containers"][0]["env"][-1] == own["env"][0]


@pytest.mark.parametrize("release", ["123", "true", "a.b", "x" * 53])
def test_any_releases_name_makes_valid_names(render, release):
    objects = render(release)
    [workers] = [each for name, each in objects.items() if name.startswith("StatefulSet/")]
    assert len(workers["metadata"]["name"]) <= 52
    assert workers["spec"]["selector"]["matchLabels"]["app.kubernetes.io/instance"] == release
    for name in (each["metadata"]["name"] for each in objects.values()):
        assert re.fullmatch(r"[a-z][a-z0-9-]{0,62}", name)


def test_an_existing_secret_is_used_and_servers_get_no_models_key(render):
    objects = render(secrets=None, existingSecret="mine")
    assert not [name for name in objects if name.startswith("Secret/")]
    server, worker = map(secrets_of, pods_in(objects))
    assert {*server.values(), *worker.values()} == {"mine"}
    assert worker.keys() - server.keys() == {"model_key", "e2b_api_key"}
    assert SECRETS.keys() <= server.keys() <= worker.keys() <= Config.model_fields.keys()


@pytest.mark.parametrize(("drain_s", "grace_s"), [(0, 60), (60, 120), (600.5, 661)])
def test_a_workers_grace_covers_its_drain(render, drain_s, grace_s):
    _, worker = pods_in(render(settings={"drain_s": drain_s}))
    assert worker["spec"]["terminationGracePeriodSeconds"] == grace_s


def test_further_fields_reach_the_pods(render):
    further = {"nodeSelector": {"pool": "a"}, "initContainers": [{"name": "a", "restartPolicy": "Always"}]}
    slower = further | {"terminationGracePeriodSeconds": 45}
    server, worker = pods_in(render(servers={"podSpec": slower}, workers={"podSpec": further}))
    assert slower.items() <= server["spec"].items()
    assert further.items() <= worker["spec"].items()


def test_a_changed_secret_changes_the_pods(render):
    before, after = pods_in(render()), pods_in(render(secrets={"token": "another"}))
    assert all(old != new for old, new in zip(before, after, strict=True))


def test_an_upgrade_leaves_the_count_to_an_autoscaler(render):
    objects = render(workers={"autoscaling": {"enabled": True}})
    assert "replicas" not in objects["StatefulSet/roost-workers"]["spec"]
    assert objects["Deployment/roost-servers"]["spec"]["replicas"] == 2
    assert [name for name in objects if "Autoscaler" in name] == ["HorizontalPodAutoscaler/roost-workers"]


def test_the_ingress_has_the_previews_too(render):
    ingress = {"enabled": True, "host": "roost.example", "tlsSecret": "tls"}
    spec = render(ingress=ingress, settings={"preview_domain": "p.example"})["Ingress/roost-servers"]["spec"]
    assert (
        [each["host"] for each in spec["rules"]]
        == spec["tls"][0]["hosts"]
        == ["roost.example", "*.p.example"]
    )


def test_the_policy_is_the_backends_own_also_in_a_namespace_that_exists(render):
    objects = render(sandboxes={"createNamespace": False})
    assert "Namespace/roost-sandboxes" not in objects
    assert objects[f"NetworkPolicy/{POLICY['metadata']['name']}"]["spec"] == POLICY["spec"]
