"""Whether Pods could be made, found out without making one."""

import anyio

from roost.backends.kubernetes import policy
from roost.backends.kubernetes.cluster import GRANT, Cluster
from roost.backends.kubernetes.manifests import POLICY_NAME
from roost.config import Config
from roost.errors import RoostError
from roost.schema.sandboxes import BackendReport, Check, report_on

_POLICIES = {"group": "networking.k8s.io", "resource": "networkpolicies"}
_RIGHTS = [
    *({"verb": verb, "resource": "pods"} for verb in ("create", "get", "list", "delete")),
    *({"verb": verb, "resource": "pods", "subresource": "exec"} for verb in ("create", "get")),
    {"verb": "get", "name": POLICY_NAME, **_POLICIES},
]
_TO_MAKE_THE_POLICY = {"verb": "create", **_POLICIES}


def examine(config: Config) -> BackendReport:
    """This blocks."""
    try:
        checks = anyio.run(_ask, Cluster(config), config.kubernetes_namespace)
    except RoostError as error:
        checks = [Check(name="cluster", status="failed", detail=error.message, fix=error.hint)]
    if not config.image:
        fix = "set image to one that the cluster can pull"
        checks.append(Check(name="image", status="warning", detail="each workspace must name one", fix=fix))
    if config.kubernetes_open_network:
        detail = "sandboxes reach all that a Pod can, the cluster's own services too"
        fix = "install a network plugin that enforces NetworkPolicies, and unset kubernetes_open_network"
        checks.append(Check(name="network", status="warning", detail=detail, fix=fix))
    return report_on("kubernetes", checks)


async def _ask(cluster: Cluster, namespace: str) -> list[Check]:
    async def may(right: dict[str, str]) -> bool:
        review = {"spec": {"resourceAttributes": {"namespace": namespace, **right}}}
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        return bool((await cluster.call("ask what Roost may do", "POST", path, review))["status"]["allowed"])

    version = (await cluster.call("reach the API server", "GET", "/version")).get("gitVersion")
    reached = Check(name="cluster", status="ok", detail=f"Kubernetes {version}")
    lacked = [right for right in _RIGHTS if not await may(right)]
    if not (lacked or await policy.is_there(cluster, namespace) or await may(_TO_MAKE_THE_POLICY)):
        lacked = [_TO_MAKE_THE_POLICY]
    if lacked:
        detail = f"in the namespace {namespace}, Roost may not {', '.join(map(_in_words, lacked))}"
        return [reached, Check(name="rights", status="failed", detail=detail, fix=GRANT)]
    return [
        reached,
        Check(name="rights", status="ok", detail=f"all that it needs in the namespace {namespace}"),
    ]


def _in_words(right: dict[str, str]) -> str:
    return f"{right['verb']} {right['resource']}/{right.get('subresource', '')}".rstrip("/")
