"""Which server to call, and how to reach it.

httpx is imported where it is used, so that `roost.client.lean` can do without.
"""

import ipaddress
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import urlencode, urlsplit

from roost.datadir import OPERATOR_HEADER, DataDir, ServerRecord, default_data_dir
from roost.errors import InvalidConfig, ServerUnreachable, Unauthorized

CONNECT_S = 10
SILENCE_S = 120
"""An event stream may be long in coming, but then the server pings, so silence is a dead line."""


@dataclass(frozen=True)
class Endpoint:
    url: str
    token: str = field(repr=False)
    operator_key: str | None = field(default=None, repr=False)

    @classmethod
    def find(cls, url: str | None = None, token: str | None = None) -> Self:
        """What is given, else what ROOST_URL and ROOST_TOKEN say, else the data folder's server."""
        url = url or os.environ.get("ROOST_URL")
        data = DataDir(default_data_dir())
        local = data.running_server()
        if local and (not url or url.rstrip("/") == local.url):
            return cls.of(local, token)
        if not url:
            raise ServerUnreachable(
                f"no server is running on {data.path}", hint="start one with `roost serve`, or set ROOST_URL"
            )
        return cls(_checked_url(url), _checked_token(token or os.environ.get("ROOST_TOKEN", "")))

    @classmethod
    def of(cls, local: ServerRecord, token: str | None = None) -> Self:
        token = _checked_token(token or os.environ.get("ROOST_TOKEN") or local.token)
        # A caller who chose another token gets that token's rights, and no more.
        return cls(local.url, token, local.operator_key if token == local.token else None)

    def http_options(self) -> dict[str, Any]:
        """The arguments for an httpx client, sync or async."""
        import httpx2

        return {
            "base_url": self.api_url,
            "headers": self.headers,
            # Any call may have to wait for a workspace to be unpacked or saved. The server bounds that work.
            "timeout": httpx2.Timeout(None, connect=CONNECT_S),
            # Streams hold a connection each, and must not starve other calls.
            "limits": httpx2.Limits(max_connections=None),
            "trust_env": self._may_use_a_proxy,
            # Plain HTTP never looks at the trust store, which takes longer to load than a command to run.
            "verify": self.url.startswith("https") and httpx2.create_ssl_context(),
        }

    def websocket_options(self, path: str, query: Mapping[str, object]) -> dict[str, Any]:
        """The arguments for `connect` of the websockets library, sync or async."""
        import httpx2

        return {
            "uri": f"ws{self.api_url.removeprefix('http')}{path}?{urlencode(query, errors='replace')}",
            "additional_headers": self.headers,
            "open_timeout": None,
            "max_size": None,
            "proxy": self._may_use_a_proxy or None,
            "ssl": httpx2.create_ssl_context() if self.url.startswith("https") else None,
        }

    @property
    def api_url(self) -> str:
        return f"{self.url}/api/v1"

    @property
    def headers(self) -> dict[str, str]:
        operator = {OPERATOR_HEADER: self.operator_key} if self.operator_key else {}
        return {"Authorization": f"Bearer {self.token}", **operator}

    @property
    def is_direct(self) -> bool:
        """Whether a bare socket reaches it: no TLS, no proxy, and no login in the URL."""
        url = urlsplit(self.url)
        return url.scheme == "http" and url.username is None and not self._may_use_a_proxy

    @property
    def _may_use_a_proxy(self) -> bool:
        """A proxy would see the token, and take "localhost" for itself."""
        return not (self.operator_key or _is_this_machine(urlsplit(self.url).hostname or ""))


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


def _checked_url(url: str) -> str:
    import httpx2

    try:
        parsed = httpx2.URL(url.strip())
        usable = parsed.scheme in ("http", "https") and parsed.host and (parsed.port or 0) < 2**16
    except (httpx2.InvalidURL, UnicodeError):
        usable = False
    if not usable:
        raise InvalidConfig(f"{url!r} is not a server's URL", hint="it looks like http://HOST:PORT")
    return str(parsed).rstrip("/").removesuffix("/api/v1")


def _checked_token(token: str) -> str:
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise Unauthorized(
            "the token is not printable ASCII" if token else "there is no token for the server",
            hint="set ROOST_TOKEN; `roost env` on the server's machine prints it",
        )
    return token
