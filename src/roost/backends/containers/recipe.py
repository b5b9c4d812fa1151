"""The toolkit image, as an order for an engine that builds."""

import hashlib
import io
import tarfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from roost.backends import authorities, furnishing
from roost.config import Config

_DOCKERFILE = Path(__file__).with_name("Dockerfile")  # in a checkout, a link to deploy/toolkit


def image_name(config: Config, *, desktop: bool) -> str:
    """It changes with the recipe, so an upgrade builds a new image and leaves the old one as it is."""
    digest = hashlib.sha256(_DOCKERFILE.read_bytes() + (config.toolkit_base or "").encode())
    return f"localhost/roost-toolkit{'-desktop' * desktop}:{digest.hexdigest()[:12]}"


@dataclass(frozen=True)
class Recipe:
    context: bytes
    """A tar."""
    arguments: dict[str, str]

    @classmethod
    def of(cls, config: Config, desktop: bool) -> Self:
        """This blocks."""
        files = {"Dockerfile": _DOCKERFILE.read_bytes()}
        if config.extra_cas:
            files["authorities.pem"] = authorities.bundle(config).encode()
        arguments = {"BASE": config.toolkit_base} if config.toolkit_base else {}
        if desktop:
            arguments["DESKTOP"] = "1"
        if proxy := config.upstream_proxy:
            variables = furnishing.proxy_variables(proxy.get_secret_value(), config.upstream_no_proxy)
            # Engines keep these, and no others, out of the image's history.
            arguments |= {name: variables[name] for name in ("http_proxy", "https_proxy", "no_proxy")}
        return cls(_tar(files), arguments)


def _tar(files: dict[str, bytes]) -> bytes:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return archive.getvalue()
