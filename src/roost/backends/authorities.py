"""The certificate authorities that sandboxes trust: the machine's, and the operator's extra ones."""

import os
import re
import ssl
from pathlib import Path

from roost.config import Config
from roost.errors import InvalidConfig

BUNDLES = (
    "ssl/certs/ca-certificates.crt",
    "ssl/cert.pem",
    "pki/tls/cert.pem",
    "pki/tls/certs/ca-bundle.crt",
    "ssl/ca-bundle.pem",
)
"""Where distributions keep theirs, under /etc."""

_PEM = re.compile(r"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END CERTIFICATE-----")


def files(config: Config) -> list[Path]:
    for file in config.extra_cas:
        if not os.path.isfile(file):
            raise InvalidConfig(f"{file} is not a file", hint="check extra_cas")
    usual = [ssl.get_default_verify_paths().cafile, *(f"/etc/{name}" for name in BUNDLES)]
    return [*[Path(file) for file in usual if file and os.path.isfile(file)][:1], *config.extra_cas]


def bundle(config: Config) -> str:
    """All of them as PEM. Nothing else of their files is taken, since a private key may lie beside one."""
    certificates = []
    for file in files(config):
        try:
            found = _certificates(file.read_bytes())
            if file in config.extra_cas:
                ssl.create_default_context(cadata="".join(found))
        except (OSError, ValueError) as error:
            raise InvalidConfig(
                f"cannot read certificates from {file}: {error}", hint="extra_cas takes PEM or DER files"
            ) from error
        certificates += found
    return "".join(certificates)


def trusting(*, cafile: Path | None = None, cadata: str | None = None) -> ssl.SSLContext:
    """A client's context. From Python 3.13 the usual one refuses an authority that `openssl req` made."""
    context = ssl.create_default_context(cafile=cafile, cadata=cadata)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def _certificates(content: bytes) -> list[str]:
    bodies = _PEM.findall(content.replace(b"\0", b"").decode("latin-1"))  # without its NULs, UTF-16 is ASCII
    lines = ("\n".join(body.split()) for body in bodies)
    return [f"{ssl.PEM_HEADER}\n{each}\n{ssl.PEM_FOOTER}\n" for each in lines] or [
        ssl.DER_cert_to_PEM_cert(content)
    ]
