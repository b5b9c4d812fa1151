"""What commands find around them in a sandbox: variables, a git identity, a description."""

import os
import pwd
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from roost.backends.etc import CA_BUNDLE
from roost.backends.programs import SYSTEM_PATH
from roost.config import Config
from roost.schema.sandboxes import Environment, MountInfo, MountKind, Paths

_NOT_INTERACTIVE = {
    "TERM": "dumb",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONUNBUFFERED": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "NPM_CONFIG_UPDATE_NOTIFIER": "false",
}
_BUNDLE_VARIABLES = (
    *("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"),
    *("PIP_CERT", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"),
)
_RESTORE_PATH = """\
if shopt -q login_shell && [[ :$PATH: != *":$ROOST_PATH:"* ]]; then PATH=$ROOST_PATH:$PATH; fi
"""
_NOBODY = {"name": "Agent", "email": "agent@roost.invalid"}


def usual_mounts(paths: Paths) -> list[MountInfo]:
    def mount(path: str, kind: MountKind, words: str, *, kept: bool) -> MountInfo:
        return MountInfo(path=path, kind=kind, description=words, writable=True, kept=kept, in_workspace=kept)

    return [
        mount(paths.workspace, "workspace", "the workspace", kept=True),
        mount(paths.home, "home", "the home", kept=True),
        mount(paths.tmp, "tmp", "the temporary folder", kept=False),
        MountInfo(
            path=paths.skills,
            kind="system",
            description="the installed skills",
            writable=False,
            kept=False,
            in_workspace=False,
        ),
    ]


def variables(
    environment: Environment, *, toolkit: str, metadata: str, path: str = SYSTEM_PATH
) -> dict[str, str]:
    """Every command's variables. None comes from the server's own."""
    plain = plain_variables(environment, metadata=metadata, path=f"{toolkit}/bin:{path}")
    return plain | trusting(f"{toolkit}/etc/{CA_BUNDLE}")


def plain_variables(environment: Environment, *, metadata: str, path: str) -> dict[str, str]:
    """Those that need no toolkit."""
    paths = environment.paths
    return {
        "PATH": f"{paths.home}/.local/bin:{path}",
        "HOME": paths.home,
        "USER": environment.user.name,
        "LOGNAME": environment.user.name,
        "SHELL": "/bin/bash",
        "TMPDIR": paths.tmp,
        "LANG": "en_US.UTF-8" if os.uname().sysname == "Darwin" else "C.UTF-8",
        "WORKSPACE_ROOT": paths.workspace,
        "ROOST_METADATA_DIR": metadata,
        "GIT_CONFIG_SYSTEM": f"{metadata}/gitconfig",
        "NPM_CONFIG_PREFIX": f"{paths.home}/.local",
        "UV_LINK_MODE": "copy",  # its cache and the workspace are different mounts
        **_NOT_INTERACTIVE,
    }


def trusting(bundle: str) -> dict[str, str]:
    return dict.fromkeys(_BUNDLE_VARIABLES, bundle)


def proxy_variables(url: str, exempt: str = "") -> dict[str, str]:
    """Programs disagree on the letter case. ALL_PROXY names HTTP too, since SOCKS there stops some."""
    lower = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), url)
    lower["no_proxy"] = f"localhost,127.0.0.1,0.0.0.0,::1,{exempt}".rstrip(",")
    return lower | {name.upper(): value for name, value in lower.items()} | {"NODE_USE_ENV_PROXY": "1"}


def keeping_path(metadata: str) -> dict[str, str]:
    """Variables for a system whose profile resets PATH. The guest sets ROOST_PATH for each command."""
    return {"BASH_ENV": f"{metadata}/bashenv", "ROOST_PATH": ""}


def hello(
    environment: Environment,
    env: dict[str, str],
    config: Config,
    *,
    identity: tuple[int, int] | None = None,
    override_modes: bool = False,
    cgroups: Sequence[int] = (),
    max_processes: int | None = None,
    root: dict[str, object] | None = None,
    seccomp: bytes = b"",
    reserve_threads: int = 0,
) -> dict[str, object]:
    """The guest's first request. `identity` is who a guest that starts as root is to become.

    Its commands are limited by `cgroups`, descriptors that it has inherited, or else by `max_processes`.
    `root` says how to start one as root. `seccomp` is a filter that the guest takes on, for them too.
    """
    paths, limits = environment.paths, environment.limits
    tree = {"root": paths.workspace, "home": paths.home, "tmp": paths.tmp, "skills": paths.skills}
    return {
        "identity": identity,
        "override_modes": override_modes,
        "env": env,
        "root": root,
        "seccomp": seccomp.hex(),
        "reserve_threads": reserve_threads,
        "confinement": {"cgroups": cgroups, "max_processes": max_processes},
        "quota": {"disk_mb": limits.disk_mb, "files": limits.files, "reserve_mb": config.reserve_mb},
        "tree": tree | {"mounts": environment.mounts, "confined": not environment.enforced["filesystem"]},
    }


def write_metadata(folder: Path, environment: Environment, attach: Path | None) -> None:
    write(folder, metadata(environment, attach))


def write(folder: Path, files: Mapping[str, str], mode: int = 0o644) -> None:
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
        (folder / name).chmod(mode)


def metadata(environment: Environment, attach: Path | None) -> dict[str, str]:
    """The files in `$ROOST_METADATA_DIR`."""
    user, home = environment.user, environment.paths.home
    identity = _NOBODY | (_git_identity(attach) if attach else {})
    return {
        "environment.json": environment.model_dump_json(indent=2) + "\n",
        "gitconfig": "[user]\n" + "".join(f"\t{key} = {_quoted(value)}\n" for key, value in identity.items()),
        "bashenv": _RESTORE_PATH,
        "passwd": f"{user.name}:x:{user.uid}:{user.gid}::{home}:/bin/bash\nroot:x:0:0::/root:/bin/bash\n",
        "group": f"{user.name}:x:{user.gid}:\nroot:x:0:\n",
    }


def _git_identity(project: Path) -> dict[str, str]:
    """The name and address that the folder's owner commits under there. Reading settings runs no hook."""
    git, status = shutil.which("git"), project.stat()
    if git is None:
        return {}
    env = {name: value for name, value in os.environ.items() if name in ("HOME", "XDG_CONFIG_HOME")}
    other = os.geteuid() == 0 and status.st_uid != 0
    if other:
        env = {}
        with suppress(KeyError):
            env["HOME"] = pwd.getpwuid(status.st_uid).pw_dir
    try:
        listing = subprocess.run(
            [git, "-C", project, "config", "--show-scope", "--null", "--get-regexp", r"^user\.(name|email)$"],
            env=env,
            user=status.st_uid if other else None,
            group=status.st_gid if other else None,
            extra_groups=[] if other else None,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=5,
            check=False,
        ).stdout.decode(errors="replace")
    except (OSError, subprocess.TimeoutExpired):
        return {}
    fields = listing.split("\0")
    # The project's own settings apply inside as they are; what they include from the host must not leak in.
    entries = (
        entry
        for scope, entry in zip(fields[::2], fields[1::2], strict=False)
        if scope in ("system", "global")
    )
    return {
        key.removeprefix("user."): value for key, _, value in (entry.partition("\n") for entry in entries)
    }


def _quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
