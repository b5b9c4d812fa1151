"""What a container is given beyond its image, so that commands find what they would on any backend."""

from pathlib import Path

from roost.backends import etc, furnishing, toolkit
from roost.backends.containers import portable
from roost.backends.containers.survey import Survey
from roost.backends.etc import METADATA, TOOLKIT
from roost.backends.mounting.layout import Bind
from roost.backends.programs import SYSTEM_PATH
from roost.schema.mounts import PACKAGES
from roost.schema.network import PROXY_PORT
from roost.schema.sandboxes import Environment

_IN_ETC = {"passwd": "/etc/passwd", "group": "/etc/group", "ssh_config": "/etc/ssh/ssh_config.d/roost.conf"}
_SHARED = "roost-shared.pth"  # and not PYTHONPATH, which commands replace with their own


def furnish(metadata: Path, environment: Environment, survey: Survey, attach: Path | None) -> list[Bind]:
    """Fill the metadata folder, and say where it and its files appear."""
    assert survey.python
    files = furnishing.metadata(environment, attach) | {"ssh_config": etc.ssh_config(survey.python)}
    furnishing.write(metadata, files | survey.accounts(environment.user, environment.paths.home))
    (programs := metadata / "bin").mkdir()
    programs.chmod(0o755)
    furnishing.write(programs, {"sudo": toolkit.sudo(survey.python)}, 0o755)
    places = {"ssh_config": _IN_ETC["ssh_config"]} if environment.lasting else dict(_IN_ETC)  # apt adds users
    if not survey.python.startswith(portable.PATH):
        (programs / "python").symlink_to(survey.python)  # Debian has only `python3`
        if survey.site and any(mount.path == PACKAGES for mount in environment.mounts):
            furnishing.write(metadata, {_SHARED: f"{PACKAGES}\n"})
            places[_SHARED] = f"{survey.site}/{_SHARED}"
    files_there = (Bind(metadata / name, place, writable=False) for name, place in places.items())
    return [Bind(metadata, METADATA, writable=False), *files_there]


def variables(environment: Environment, survey: Survey) -> dict[str, str]:
    path = f"{METADATA}/bin:{survey.image.env.get('PATH', SYSTEM_PATH)}:{portable.PATH}"
    return {
        "PIP_BREAK_SYSTEM_PACKAGES": "1",  # pip cannot write to the system, and so installs in the home
        **survey.image.env,
        **furnishing.plain_variables(environment, metadata=METADATA, path=path),
        **furnishing.keeping_path(METADATA),
        **furnishing.trusting(f"{TOOLKIT}/etc/{etc.CA_BUNDLE}"),
        **furnishing.proxy_variables(f"http://127.0.0.1:{PROXY_PORT}"),
        **({} if survey.versions["bash"] else {"SHELL": "/bin/sh"}),
    }
