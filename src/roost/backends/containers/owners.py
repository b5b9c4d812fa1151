"""Who a container runs as. It cannot map owners, so that must be whoever owns the folders that it writes."""

import os

from roost.backends.base import SandboxPlan
from roost.backends.containers.survey import Survey
from roost.backends.mounting.layout import Layout
from roost.backends.storage import Folders
from roost.config import Config
from roost.errors import Unsupported
from roost.schema.mounts import HostMount
from roost.schema.sandboxes import User


def usual(config: Config) -> User:
    if os.geteuid() == 0:
        return _user(config.sandbox_uid, config.sandbox_uid)
    return _user(os.geteuid(), os.getegid())


def choose(plan: SandboxPlan, folders: Folders, survey: Survey, usual: User, *, root_at_work: bool) -> User:
    """The server's user. Under root, the owner of the host's folder that it writes to, if any."""
    if os.geteuid() != 0:
        return _user(*survey.owner)
    if root_at_work:  # the owner of its home says nothing
        return usual
    written = [
        each.source for each in plan.settings.mounts if isinstance(each, HostMount) and not each.read_only
    ]
    in_use = folders.home if plan.maintenance and folders.home.exists() else None  # by a sandbox, perhaps
    if (decisive := plan.attach or in_use or next(iter(written), None)) is None:
        return usual
    owner = os.stat(decisive)
    return _user(owner.st_uid, owner.st_gid or (usual.gid if owner.st_uid else 0))


def vet(layout: Layout, user: User) -> None:
    for bind in layout.shared if os.geteuid() == 0 else ():
        if bind.source.stat().st_uid != user.uid:
            raise Unsupported(
                f"{bind.source} belongs to another user than the sandbox's (uid {user.uid}), and a container "
                "cannot map owners",
                hint="mount it read-only, give it to that user, or run Roost as its owner",
            )


def _user(uid: int, gid: int) -> User:
    return User(name="user", uid=uid, gid=gid)
