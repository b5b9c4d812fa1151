"""Reading what the API server says of a Pod."""

from datetime import datetime

from roost.backends.kubernetes import scripts
from roost.backends.kubernetes.cluster import Json
from roost.backends.kubernetes.manifests import KEEPER, SANDBOX
from roost.errors import SandboxFailed
from roost.schema.base import now

_NO_IMAGE = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError")
_NO_CONTAINER = ("CreateContainerConfigError", "CreateContainerError")


def is_running(pod: Json) -> bool:
    containers = pod["status"].get("containerStatuses", [])
    return bool(containers) and all("running" in each["state"] for each in containers)


def is_over(pod: Json) -> bool:
    """Nothing will reach its files again."""
    return (
        "deletionTimestamp" in pod["metadata"]
        or pod["status"].get("phase") in ("Succeeded", "Failed")
        or any(
            each["name"] == KEEPER and each["state"].get("terminated", {}).get("exitCode") == 0
            for each in pod["status"].get("containerStatuses", [])
        )
    )


def pending_s(pod: Json) -> float:
    created = datetime.fromisoformat(pod["metadata"]["creationTimestamp"])
    return (now() - created).total_seconds() if pod["status"].get("phase") == "Pending" else 0


def image_id(pod: Json) -> str:
    """The sandbox's. A patch or an admission hook may have added containers of other images."""
    containers = pod["status"]["containerStatuses"]
    return next(str(each["imageID"]) for each in containers if each["name"] == SANDBOX)


def failure(pod: Json) -> SandboxFailed | None:
    """Why a new Pod will never run."""
    status = pod["status"]
    for each in (*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])):
        image, waiting = each["image"], each["state"].get("waiting", {})
        ended = each["state"].get("terminated") or each.get("lastState", {}).get("terminated", {})
        if waiting.get("reason") in _NO_IMAGE:
            hint = "check its name; a private one needs imagePullSecrets in kubernetes_pod"
            return SandboxFailed(f"cannot pull {image}: {_words(waiting)}", hint=hint)
        if waiting.get("reason") in _NO_CONTAINER:
            return SandboxFailed(f"cannot make a container: {_words(waiting)}", hint="check kubernetes_pod")
        if ended.get("exitCode"):
            return SandboxFailed(f"cannot run a sandbox in {image}: {_words(ended)}", hint=scripts.NEEDS)
    if is_over(pod):
        return SandboxFailed(f"the Pod ended as it started: {_words(status)}", hint=_events(pod))
    return None


def delay(pod: Json, waited_s: float) -> SandboxFailed:
    """Why a new Pod does not run yet."""
    for each in pod["status"].get("conditions", []):
        if each["type"] == "PodScheduled" and each["status"] == "False":
            return SandboxFailed(
                f"no node has taken the sandbox's Pod in {waited_s:g} s: {_words(each)}",
                hint="make room in the cluster, or check kubernetes_pod and kubernetes_runtime_class",
            )
    return SandboxFailed(
        f"the sandbox's Pod has not started in {waited_s:g} s",
        hint=f"a large image needs a longer kubernetes_start_s; {_events(pod)}",
    )


def _words(state: Json) -> str:
    return str(state.get("message") or state.get("reason") or "no reason is given").strip()[-1000:]


def _events(pod: Json) -> str:
    name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
    return f"see `kubectl events -n {namespace} --for pod/{name}`"
