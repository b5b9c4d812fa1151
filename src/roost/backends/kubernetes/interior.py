"""What commands find around them in a Pod."""

from functools import cache
from pathlib import Path

from roost import guest
from roost.backends import authorities, etc, furnishing
from roost.backends.etc import METADATA
from roost.backends.kubernetes.pod import Interior
from roost.config import Config
from roost.schema.network import PROXY_PORT
from roost.schema.sandboxes import Environment

_ACCOUNTS = ("passwd", "group")
"""The Pod has made its own, from the image's."""


def files(config: Config, environment: Environment, interior: Interior) -> dict[str, str]:
    """Those of the metadata folder. This blocks."""
    found = {
        name: text for name, text in furnishing.metadata(environment, None).items() if name not in _ACCOUNTS
    }
    if environment.enforced["network"]:
        found |= {"tunnel.py": _tunnel(), "ssh_config": etc.ssh_config(interior.python, METADATA)}
    if config.extra_cas:
        found["authorities.pem"] = authorities.bundle(config)
    return found


def variables(config: Config, environment: Environment, interior: Interior) -> dict[str, str]:
    path = f"{METADATA}/bin:{interior.env['PATH']}"
    proxy = furnishing.proxy_variables(f"http://127.0.0.1:{PROXY_PORT}")
    return {
        "PIP_BREAK_SYSTEM_PACKAGES": "1",  # pip cannot write to the system, and so installs in the home
        **interior.env,
        **furnishing.plain_variables(environment, metadata=METADATA, path=path),
        **furnishing.keeping_path(METADATA),
        **(furnishing.trusting(f"{METADATA}/authorities.pem") if config.extra_cas else {}),
        **(proxy if environment.enforced["network"] else {}),
        **({} if environment.toolkit["bash"] else {"SHELL": "/bin/sh"}),
        "LANG": "C.UTF-8",  # whatever the worker's system calls it
    }


@cache
def _tunnel() -> str:
    return Path(guest.__file__).with_name("tunnel.py").read_text("utf-8")
