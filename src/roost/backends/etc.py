"""A sandbox's `/etc`: what programs need in order to work, and nothing about the host's users or network."""

import os
import shutil
import ssl
from pathlib import Path

from roost.config import Config

METADATA = "/run/roost"
CA_BUNDLE = "ssl/certs/ca-certificates.crt"
LIVE = ("alternatives", "ld.so.cache")
"""Mounted and not copied, because they change with each package that the host installs."""

_HOST = Path("/etc")
_COPIED = (
    *(
        "os-release",
        "debian_version",
        "lsb-release",
        "localtime",
        "timezone",
        "shells",
        "inputrc",
        "terminfo",
    ),
    *("protocols", "services", "mime.types", "magic", "fonts", "ld.so.conf", "ld.so.conf.d", "locale.alias"),
    *("ssl/openssl.cnf", "crypto-policies", "python3*", "java-*", "maven/m2.conf", "R", "ImageMagick-*"),
    *("matplotlibrc", "texmf", "vim", "groff", "manpath.config"),
)
_WRITTEN = {
    "hostname": "roost\n",
    "hosts": "127.0.0.1 localhost roost\n::1 localhost ip6-localhost\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
    "resolv.conf": "# The proxy resolves names. There is no name server in a sandbox.\n",
    "profile": "# Unlike most, this profile leaves PATH as it is.\n",
}
_PER_SANDBOX = ("passwd", "group")
_OTHER_BUNDLES = ("ssl/cert.pem", "pki/tls/cert.pem", "pki/tls/certs/ca-bundle.crt", "ssl/ca-bundle.pem")


def sources(config: Config) -> list[Path]:
    """The host's files that the result depends on."""
    return [*_copied(), *_authorities(config)]


def build(folder: Path, config: Config) -> None:
    (folder / CA_BUNDLE).parent.mkdir(parents=True)
    (folder / CA_BUNDLE).write_bytes(b"\n".join(file.read_bytes() for file in _authorities(config)))
    for source in _copied():
        _copy_public(source, folder / source.relative_to(_HOST))
    for name, text in _WRITTEN.items():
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


def _authorities(config: Config) -> list[Path]:
    """The certificates that the server's machine trusts."""
    usual = [
        ssl.get_default_verify_paths().cafile,
        *(f"/etc/{name}" for name in (CA_BUNDLE, *_OTHER_BUNDLES)),
    ]
    return [Path(file) for file in usual if file and os.path.isfile(file)][:1]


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
