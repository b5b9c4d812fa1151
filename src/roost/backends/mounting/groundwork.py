"""Making on the host all that a layout mounts."""

import posixpath

from roost.backends.base import SandboxPlan
from roost.backends.mounting import mountpoints
from roost.backends.mounting.layout import Layout
from roost.backends.storage import Folders, Storage, own_folder
from roost.schema.mounts import VolumeMount, absolute
from roost.schema.sandboxes import User

FILE_COVER, FOLDER_COVER = ".file", ".folder"
"""In the metadata folder: what is laid over hidden paths. Both are empty and unreadable."""


def lay(
    plan: SandboxPlan, layout: Layout, folders: Folders, storage: Storage, user: User, usual: User
) -> None:
    """Volumes belong to the `usual` user, who is not the one of a sandbox on someone else's folder."""
    folders.prepare(user.uid, user.gid)
    for bind in layout.binds:
        if not bind.foreign and bind.writable:
            own_folder(bind.source, user.uid, user.gid)
    for mount in plan.settings.mounts:
        if isinstance(mount, VolumeMount):
            own_folder(storage.volume(mount.name), usual.uid, usual.gid)
    if plan.settings.hidden:
        (folders.metadata / FILE_COVER).touch(0)
        (folders.metadata / FOLDER_COVER).mkdir(0)
    mounted = [*(bind.path for bind in layout.binds), *(absolute(each.path) for each in layout.memory)]
    for path in (*mounted, *layout.reserved_folders):
        if (holder := layout.holder(path)) and holder.writable:
            relative = posixpath.relpath(path, holder.path)
            mountpoints.make(folders.scratch, holder.source, relative, required=path in mounted)
