"""What a server says to a worker about a request that it passes on, and the proof that a server says it.

The caller's own credentials travel along, and the worker checks them again.
"""

import hmac
from typing import NamedTuple

from starlette.types import Scope

HEADER = b"roost-hop"
MISPLACED = b"roost-misplaced"
"""In a worker's answer 421: the key of the lease that the request needs, if any."""
HOP = "roost.hop"
"""The key in the scope of a request that a server has passed on."""
HEEDS_A_KEY = "roost.heeds_a_key"
"""The one in the scope of a request whose route does nothing twice for one Idempotency-Key."""


class Hop(NamedTuple):
    key: str
    """Of the lease that the worker is taken to hold. Empty if any worker will do."""
    secure: bool
    """The caller spoke TLS."""
    tls_port: int | None
    """The server's."""
    inner: bool = False
    """It is a worker's own request, and no client's."""


class Seal:
    """A proof is good for one method and URL, in one term of one worker."""

    def __init__(self, secret: str) -> None:
        self._secret = hmac.digest(secret.encode(), b"roost hop", "sha256")

    def close(self, hop: Hop, term: str, scope: Scope) -> bytes:
        said = f"{hop.key};{hop.secure:d};{hop.tls_port or ''};{hop.inner:d}".encode()
        return b"%s;%s" % (said, self._proof(said, term, scope))

    def open(self, header: bytes, term: str, scope: Scope) -> Hop | None:
        said, _, proof = header.rpartition(b";")
        if not hmac.compare_digest(proof, self._proof(said, term, scope)):
            return None
        key, secure, tls_port, inner = said.decode().split(";")
        return Hop(key, secure == "1", int(tls_port) if tls_port else None, inner == "1")

    def _proof(self, said: bytes, term: str, scope: Scope) -> bytes:
        claim = b" ".join([said, term.encode(), scope.get("method", "GET").encode(), target_of(scope)])
        return hmac.new(self._secret, claim, "sha256").hexdigest().encode()


def target_of(scope: Scope) -> bytes:
    query: bytes = scope["query_string"]
    return bytes(scope["raw_path"]) + (b"?" + query if query else b"")
