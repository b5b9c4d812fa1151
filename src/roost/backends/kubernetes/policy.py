"""The NetworkPolicy that shuts every sandbox's Pod in, and out."""

from roost.backends.kubernetes.cluster import Cluster
from roost.backends.kubernetes.manifests import POLICY, POLICY_NAME, denies_all
from roost.errors import SandboxFailed


async def is_there(cluster: Cluster, namespace: str) -> bool:
    """Raises if its name is taken by one that lets something through."""
    path = f"{_path(namespace)}/{POLICY_NAME}"
    found = await cluster.call(f"read the NetworkPolicy {POLICY_NAME}", "GET", path, unless="NotFound")
    if found and not denies_all(found):
        raise SandboxFailed(
            f"the NetworkPolicy {namespace}/{POLICY_NAME} no longer denies sandboxes all traffic",
            hint="delete it, and Roost makes it anew; the workspace's network setting opens ways out",
        )
    return bool(found)


async def ensure(cluster: Cluster, namespace: str) -> None:
    if not await is_there(cluster, namespace):
        to_do = f"create the NetworkPolicy {POLICY_NAME}"
        await cluster.call(to_do, "POST", _path(namespace), POLICY, unless="AlreadyExists")


def _path(namespace: str) -> str:
    return f"/apis/networking.k8s.io/v1/namespaces/{namespace}/networkpolicies"
