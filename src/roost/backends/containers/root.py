"""What a container with the setting `root` is given. `guest.superuser` says what root is."""

import json
from pathlib import Path

from roost.backends import furnishing
from roost.backends.base import SandboxPlan
from roost.backends.containers.survey import Survey
from roost.backends.etc import METADATA
from roost.backends.mounting.layout import Layout
from roost.errors import Unsupported
from roost.schema.mounts import HostMount
from roost.schema.sandboxes import Environment

CAPABILITIES = ("CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "SETUID", "SETGID", "KILL")

_VARIABLES = {"HOME": "/root", "USER": "root", "LOGNAME": "root", "NPM_CONFIG_PREFIX": "/usr/local"}


def vet(plan: SandboxPlan) -> None:
    writable = [each for each in plan.settings.mounts if isinstance(each, HostMount) and not each.read_only]
    if plan.attach or writable:
        what = f"the attached folder {plan.attach}" if plan.attach else f"the writable {writable[0].source}"
        raise Unsupported(
            f"the setting root is not safe with {what}, since a container's root can be the host's",
            hint="turn root off, use a read-only mount or a volume, or choose the bubblewrap backend",
        )


def open_up(layout: Layout) -> None:
    layout.mounts = [mount for mount in layout.mounts if mount.path not in ("/usr", "/etc")]
    for path, words in (("/dev", "the devices"), ("/proc", "the kernel's"), (METADATA, "the description")):
        layout.describe(path, "system", words, writable=False, kept=False)
    layout.describe("/", "root", "the system, which root can change", writable=True)


def furnish(
    metadata: Path, environment: Environment, survey: Survey, env: dict[str, str]
) -> dict[str, object]:
    """Write what `sudo` reads, and return what the guest has to know."""
    policy = {"kept": [name for name in env if name not in _VARIABLES], "root": _VARIABLES, "real": True}
    furnishing.write(metadata, {"sudo.json": json.dumps(policy)})
    accounts = survey.accounts(environment.user, environment.paths.home)
    ours = {name: text.partition("\n")[0] for name, text in accounts.items()}
    return {"command": [], "env": _VARIABLES, "accounts": ours}
