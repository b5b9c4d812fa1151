"""What is asked of the cluster.

A Pod has two containers of one image on one volume. Commands run in `sandbox`. Maintenance guests run in
`keeper`, which alone can write the skills, the metadata and the pulse, and which still has the files when
the sandbox has been killed for its memory.
"""

import hashlib
import json

from roost.backends import allowance
from roost.backends.etc import METADATA
from roost.backends.kubernetes import scripts
from roost.backends.kubernetes.cluster import Json
from roost.backends.mounting.layout import PATHS
from roost.config import Config
from roost.schema.limits import Limits

SANDBOX, KEEPER = "sandbox", "keeper"
OURS = {"app.kubernetes.io/name": "roost-sandbox"}
"""The label of every worker's Pods."""

POLICY_NAME = "roost-sandboxes"
POLICY: Json = {
    "apiVersion": "networking.k8s.io/v1",
    "kind": "NetworkPolicy",
    "metadata": {"name": POLICY_NAME},
    "spec": {"podSelector": {"matchLabels": OURS}, "policyTypes": ["Ingress", "Egress"]},
}

_GUESTS_MB = 48
"""A container's limit covers the guest and its relay too, and a workspace's is for its commands."""
_REQUESTED_MILLICPUS, _REQUESTED_MB = 50, 128
_KEEPERS = {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"cpu": "1", "memory": "512Mi"}}
_SPARE_DISK_MB = 1024
_COPY = {"workspace": PATHS.workspace, "home": PATHS.home}
_FURNITURE = {"skills": PATHS.skills, "metadata": METADATA}
_SCRATCH = {"tmp": PATHS.tmp, "var-tmp": "/var/tmp"}
_IN_ETC = {
    "metadata/passwd": "/etc/passwd",
    "metadata/group": "/etc/group",
    "metadata/ssh_config": "/etc/ssh/ssh_config.d/roost.conf",
}


def pod(config: Config, image: str, limits: Limits) -> Json:
    """It has no name or labels yet."""
    sandbox_mounts = [
        *_mounts(_COPY | _SCRATCH),
        *_mounts(_FURNITURE | _IN_ETC, read_only=True),
        {"name": "shm", "mountPath": "/dev/shm"},
    ]
    waiting = scripts.first_process(config.kubernetes_timeout_s)
    # The guest keeps to `disk_mb`. This is for a command that has got around it: kubelet evicts the Pod.
    size = {"sizeLimit": f"{2 * limits.disk_mb + _SPARE_DISK_MB}Mi"} if limits.disk_mb else {}
    shared_memory = {"medium": "Memory", "sizeLimit": f"{allowance.shared_memory_mb(limits)}Mi"}
    spec = {
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "hostname": "roost",
        "restartPolicy": "OnFailure",
        "terminationGracePeriodSeconds": 0,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": config.sandbox_uid,
            "runAsGroup": config.sandbox_uid,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "volumes": [{"name": "files", "emptyDir": size}, {"name": "shm", "emptyDir": shared_memory}],
        "initContainers": [
            _container("prepare", image, scripts.PREPARE, _KEEPERS, _mounts({"": scripts.VOLUME}))
        ],
        "containers": [
            _container(SANDBOX, image, waiting, _resources(limits), sandbox_mounts),
            _container(KEEPER, image, waiting, _KEEPERS, _mounts(_COPY | _SCRATCH | _FURNITURE)),
        ],
    }
    if config.kubernetes_runtime_class:
        spec["runtimeClassName"] = config.kubernetes_runtime_class
    if not config.kubernetes_open_network:  # the proxy resolves names, and a lookup here must fail at once
        spec |= {"dnsPolicy": "None", "dnsConfig": {"nameservers": ["127.0.0.1"]}}
    return merged({"apiVersion": "v1", "kind": "Pod", "spec": spec}, config.kubernetes_pod)


def digest(manifest: Json) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()[:10]


def merged(base: Json, patch: Json) -> Json:
    """A JSON merge patch, except that two lists whose items all have a `name` are merged by that."""
    result = dict(base)
    for key, new in patch.items():
        old = result.pop(key, None)
        if isinstance(new, dict):
            result[key] = merged(old if isinstance(old, dict) else {}, new)
        elif isinstance(old, list) and isinstance(new, list) and all(map(_name, old + new)):
            patches, names = {_name(each): each for each in new}, set(map(_name, old))
            result[key] = [merged(each, patches.get(_name(each), {})) for each in old]
            result[key] += [each for each in new if _name(each) not in names]
        elif new is not None:
            result[key] = new
    return result


def denies_all(policy: Json) -> bool:
    spec = policy["spec"]
    return (
        spec.get("podSelector", {}) in ({}, POLICY["spec"]["podSelector"])
        and set(spec["policyTypes"]) == {"Ingress", "Egress"}
        and not (spec.get("ingress") or spec.get("egress"))
    )


def _name(item: object) -> str | None:
    return str(item["name"]) if isinstance(item, dict) and "name" in item else None


def _container(name: str, image: str, script: str, resources: Json, mounts: list[Json]) -> Json:
    return {
        "name": name,
        "image": image,
        "command": ["/bin/sh", "-c", script.replace("$", "$$")],  # kubelet expands $(NAME)
        "workingDir": "/",
        "env": [{"name": "HOME", "value": "/"}],  # or our scripts would load what commands leave there
        "resources": resources,
        "volumeMounts": mounts,
        # That file is anyone's to write, on the node's disk and under no limit. So it is put out of reach.
        "terminationMessagePath": "/root/termination-log",
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
        },
    }


def _mounts(places: dict[str, str], *, read_only: bool = False) -> list[Json]:
    return [
        {"name": "files", "subPath": part, "mountPath": place, "readOnly": read_only}
        for part, place in places.items()
    ]


def _resources(limits: Limits) -> Json:
    """It asks for little, as most sandboxes wait for a model most of the time."""
    assert limits.memory_mb
    memory_mb, millicpus = limits.memory_mb + _GUESTS_MB, round((limits.cpus or 0) * 1000)
    return {
        "requests": {
            "cpu": f"{min(millicpus or _REQUESTED_MILLICPUS, _REQUESTED_MILLICPUS)}m",
            "memory": f"{min(memory_mb, _REQUESTED_MB)}Mi",
        },
        "limits": {"memory": f"{memory_mb}Mi"} | ({"cpu": f"{millicpus}m"} if millicpus else {}),
    }
