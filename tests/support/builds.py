"""Building images, with an engine that has no network but a proxy to this machine's own package sources."""

import hashlib
import io
import os
import select
import socket
import subprocess
import tarfile
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.engines import CACHE, PATH, Docker

BASE = "localhost/base"
IMAGE = "localhost/roost:test"

_CHECKOUT = CACHE.parent
_INPUTS = [
    ".dockerignore",
    "console",
    "deploy/Dockerfile",
    "deploy/toolkit",
    "pyproject.toml",
    "requirements.txt",
    "src",
]


def pass_on(client, *_):
    """Enough of a proxy for apt and pip."""
    head = client.recv(65536)
    method, target, _ = head.decode().split(" ", 2)
    url = urlsplit(f"//{target}" if method == "CONNECT" else target)
    with socket.create_connection((url.hostname, url.port or 80)) as origin:
        if method == "CONNECT":
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            origin.sendall(head)
        splice(client, origin)


def splice(one, other):
    while data := (ready := select.select([one, other], [], [])[0][0]).recv(65536):
        (other if ready is one else one).sendall(data)


def docker(engine, *arguments):
    """The output of a command that must succeed."""
    env = {"PATH": PATH, "HOME": str(engine.folder), "DOCKER_HOST": f"unix://{engine.socket}"}
    done = subprocess.run(["docker", *arguments], cwd=_CHECKOUT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr
    return done.stdout


def roost_image():
    """The archive of IMAGE, from deploy/Dockerfile. It is kept, and the next build reuses its layers."""
    archive, made = CACHE / "images/roost.tar", CACHE / "images/roost.made"
    inputs = _digest_of_inputs()
    if archive.exists() and made.exists() and made.read_text() == inputs:
        return archive
    engine = Docker.shared()
    if archive.exists():
        load(engine, archive)
    else:
        _add_base(engine)
    with engine.listening(pass_on) as proxy:
        arguments = {"BASE": BASE} | dict.fromkeys(("http_proxy", "https_proxy"), f"http://{proxy.place}")
        options = [f"--build-arg={name}={value}" for name, value in arguments.items()]
        options += ["--file=deploy/Dockerfile", "--network=host", f"--cache-from={IMAGE}", f"--tag={IMAGE}"]
        docker(engine, "build", *options, ".")
    docker(engine, "save", "--output", archive, BASE, IMAGE)
    made.write_text(inputs)
    return archive


def load(engine, archive):
    """Unless the engine has the image already, from having built it."""
    if not docker(engine, "images", "--quiet", IMAGE):
        docker(engine, "load", "--input", archive)


def _add_base(engine):
    """It trusts what this machine trusts, since the package sources may have an authority of their own."""
    tar, trusted = io.BytesIO((CACHE / "images/base.tar").read_bytes()), "/etc/ssl/authorities.pem"
    with tarfile.open(fileobj=tar, mode="a") as base:
        base.add(
            Path(os.environ.get("SSL_CERT_FILE", "/etc/ssl/certs/ca-certificates.crt")).resolve(), trusted
        )
    engine.add_image(
        BASE, tar.getvalue(), f"ENV SSL_CERT_FILE={trusted} PIP_CERT={trusted} NODE_EXTRA_CA_CERTS={trusted}"
    )


def _digest_of_inputs():
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", *_INPUTS]
    digest = hashlib.sha256()
    for name in sorted(subprocess.check_output(listing, cwd=_CHECKOUT, text=True).split("\0")):
        if (file := _CHECKOUT / name).is_file():
            digest.update(name.encode() + file.read_bytes())
    return digest.hexdigest()
