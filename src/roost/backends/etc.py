"""A sandbox's `/etc`: what programs need in order to work, and nothing about the host's users or network."""

import shutil
from pathlib import Path

from roost.backends import authorities
from roost.config import Config
from roost.schema.network import PROXY_PORT

METADATA = "/run/roost"
TOOLKIT = "/opt/roost"
CA_BUNDLE, *_OTHER_BUNDLES = authorities.BUNDLES
LIVE = ("alternatives", "ld.so.cache")
"""Mounted and not copied, because they change with each package that the host installs."""

_HOST = Path("/etc")
_COPIED = (
    *("os-release", "debian_version", "lsb-release", "localtime", "timezone"),
    *("shells", "inputrc", "terminfo"),
    *("protocols", "services", "mime.types", "magic", "fonts", "ld.so.conf", "ld.so.conf.d", "locale.alias"),
    *("ssl/openssl.cnf", "crypto-policies", "python3*", "java-*", "maven/m2.conf", "R", "ImageMagick-*"),
    *("matplotlibrc", "texmf", "vim", "groff", "manpath.config"),
)


def ssh_config(python: str, folder: str = f"{TOOLKIT}/guest/roost_guest") -> str:
    """It takes ssh through the proxy, by the guest's `tunnel.py` in `folder`."""
    return (
        "Host * !localhost !127.0.0.1 !::1\n"
        f"    ProxyCommand {python} -I -S {folder}/tunnel.py {PROXY_PORT} '%h' %p\n"
        "    StrictHostKeyChecking accept-new\n"
    )


_WRITTEN = {
    "hostname": "roost\n",
    "hosts": "127.0.0.1 localhost roost\n::1 localhost ip6-localhost\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
    "resolv.conf": "# The proxy resolves names. There is no name server in a sandbox.\n",
    "profile": "# Unlike most, this profile leaves PATH as it is.\n",
    "ssh/ssh_config": ssh_config(f"{TOOLKIT}/bin/python"),
}
_PER_SANDBOX = ("passwd", "group")


def sources(config: Config) -> list[Path]:
    """The host's files that the result depends on."""
    return [*_copied(), *authorities.files(config)]


def build(folder: Path, config: Config) -> None:
    (folder / CA_BUNDLE).parent.mkdir(parents=True)
    (folder / CA_BUNDLE).write_text(authorities.bundle(config))
    for source in _copied():
        _copy_public(source, folder / source.relative_to(_HOST))
    for name, text in _WRITTEN.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    for name in _PER_SANDBOX:
        (folder / name).symlink_to(f"{METADATA}/{name}")
    for name in _OTHER_BUNDLES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(f"/etc/{CA_BUNDLE}")
    (folder / "mtab").symlink_to("/proc/self/mounts")
    (folder / "alternatives").mkdir()
    (folder / "ld.so.cache").touch()


def _copied() -> list[Path]:
    return sorted(path for pattern in _COPIED for path in _HOST.glob(pattern) if path.exists())


def _copy_public(source: Path, target: Path, *, top: bool = True) -> None:
    """Copy only what any user of the host may read."""
    if source.is_symlink() and not top:
        target.symlink_to(source.readlink())
    elif not source.stat().st_mode & 0o004:
        return
    elif source.is_dir():
        target.mkdir(parents=True, exist_ok=True)
        for child in source.iterdir():
            _copy_public(child, target / child.name, top=False)
    elif source.is_file():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
