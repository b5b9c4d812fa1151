"""Preview URLs and their tokens. A token opens one port of one sandbox until it expires, and nothing else.

One that a scoped token asked for names that token, and lasts no longer than its right to the workspace.
"""

import hmac
import re
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from http.cookies import SimpleCookie

from starlette.datastructures import URL
from starlette.requests import HTTPConnection

from roost.access.grants import Grant
from roost.api.routing.hops import HOP
from roost.errors import Unauthorized
from roost.schema.network import Preview

PARAMETER = COOKIE = "roost_preview"
HEADER = "roost-preview-token"

_TOKEN = re.compile(r"([0-9]{1,12})\.[0-9a-f]{32}(?:\.([a-z0-9]{1,40}))?")


@dataclass(frozen=True)
class Place:
    workspace_id: str
    port: int


@dataclass(frozen=True)
class Admission:
    issuer: str | None
    """The id of the scoped token that asked for the preview."""
    cookie: str | None = None
    """To keep a token in that came in the URL."""


class Previews:
    def __init__(self, domain: str, secret: str, tls_port: int | None) -> None:
        self._tls_port = tls_port
        self._domain = domain.lower().strip(".")
        self._secret = secret.encode()
        self._host = re.compile(rf"([1-9][0-9]{{0,4}})-([a-z0-9]+)\.{re.escape(self._domain)}\.?(:[0-9]*)?")

    def place(self, host: str) -> Place | None:
        """What a Host header names, if that is a preview."""
        found = self._host.fullmatch(host.lower())
        return Place(found[2], int(found[1])) if found and int(found[1]) < 2**16 else None

    def domain_for(self, asked: HTTPConnection) -> str:
        """With the port by which the caller reached this server."""
        return f"{self._domain}:{asked.url.port}" if asked.url.port else self._domain

    def secure_domain_for(self, asked: HTTPConnection) -> str:
        """The same for a caller that will put `https://` in front, if this server speaks that."""
        port = hop.tls_port if (hop := asked.scope.get(HOP)) else self._tls_port
        if port is None or _scheme(asked) == "https":
            return self.domain_for(asked)
        return self._domain if port == 443 else f"{self._domain}:{port}"

    def issue(self, place: Place, ttl_s: int, asked: HTTPConnection, issuer: Grant | None) -> Preview:
        """Its URL has the scheme and port by which the caller reached this server."""
        expires = int(time.time()) + ttl_s
        if issuer and issuer.expires_at:
            expires = min(expires, int(issuer.expires_at.timestamp()))
        token = self._token(place, expires, issuer.token_id if issuer else None)
        origin = f"{_scheme(asked)}://{place.port}-{place.workspace_id}.{self.domain_for(asked)}"
        return Preview(
            port=place.port,
            url=f"{origin}/?{PARAMETER}={token}",
            token=token,
            expires_at=datetime.fromtimestamp(expires, UTC),
        )

    def is_offered_a_token(self, connection: HTTPConnection) -> bool:
        return (
            PARAMETER in connection.query_params
            or HEADER in connection.headers
            or bool(_from_cookie(connection))
        )

    def admit(self, place: Place, connection: HTTPConnection) -> Admission:
        """Raise unless the request has a token."""
        in_url = connection.query_params.get(PARAMETER)
        token = in_url or connection.headers.get(HEADER) or _from_cookie(connection)
        found = _TOKEN.fullmatch(token)
        if not (found and hmac.compare_digest(token, self._token(place, int(found[1]), found[2]))):
            raise Unauthorized(
                f"the request has no token for port {place.port} of this sandbox",
                hint="open the whole URL that `roost ports` prints",
            )
        if (left := int(found[1]) - int(time.time())) <= 0:
            raise Unauthorized("this preview's token has expired", hint="`roost ports` prints a new URL")
        if not in_url:
            return Admission(found[2])
        cookie = SimpleCookie({COOKIE: token})[COOKIE]
        cookie.update({"path": "/", "max-age": str(left), "samesite": "Lax"})
        flags = "; HttpOnly" + "; Secure" * (_scheme(connection) == "https")
        return Admission(found[2], cookie.OutputString() + flags)

    def _token(self, place: Place, expires: int, issuer: str | None) -> str:
        suffix = f".{issuer}" if issuer else ""
        claim = f"preview {place.workspace_id} {place.port} {expires}{suffix}".encode()
        return f"{expires}.{hmac.new(self._secret, claim, 'sha256').hexdigest()[:32]}{suffix}"


def _from_cookie(connection: HTTPConnection) -> str:
    """Previews share a domain, so a browser would send one's cookie with a request that another makes."""
    origin = connection.headers.get("origin")
    foreign = origin is not None and URL(origin).netloc != connection.headers["host"]
    embedded = connection.headers.get("sec-fetch-site") == "same-site" and (
        connection.headers.get("sec-fetch-mode") != "navigate"
    )
    return "" if foreign or embedded else connection.cookies.get(COOKIE, "")


def _scheme(connection: HTTPConnection) -> str:
    secure = connection.url.is_secure or connection.headers.get("x-forwarded-proto") == "https"
    return "https" if secure else "http"
