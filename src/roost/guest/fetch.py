"""An HTTP GET from inside the sandbox, and so by the same way and under the same rules as any command's."""

from __future__ import annotations

import base64
import http.client
import ssl
import zlib
from contextlib import closing
from typing import TYPE_CHECKING
from urllib import request
from urllib.parse import SplitResult, quote, unquote, urljoin, urlsplit

from .channels import Closed
from .faults import Fault

if TYPE_CHECKING:
    from .channels import Channel
    from .lean import Json
    from .state import Guest

_MAX_REDIRECTS = 10
_QUIET_S = 30
_REDIRECTS = (301, 302, 303, 307, 308)
_URL_SAFE = "%/:=&?~#+!$,;'@()*[]"
_HEADERS = {"User-Agent": "Roost", "Accept": "text/markdown, text/html;q=0.9, */*;q=0.8"}


def get(guest: Guest, channel: Channel, *, url: str, env: dict[str, str], limit: int) -> Json:
    """Follow redirects, and send the first `limit` bytes of the body."""
    env = guest.environment(env)
    try:
        for _ in range(_MAX_REDIRECTS):
            connection, target, headers = _route(urlsplit(url), env)
            with closing(connection):
                connection.request("GET", target, headers=headers)
                response = connection.getresponse()
                if response.status not in _REDIRECTS or not (onward := response.getheader("Location")):
                    cut = _send_body(response, channel, limit)
                    kind = response.getheader("Content-Type", "")
                    return {"url": url, "status": response.status, "content_type": kind[:200], "cut": cut}
            url = urljoin(url, quote(onward, _URL_SAFE, encoding="latin-1"))
    except (ValueError, http.client.InvalidURL) as error:
        if not isinstance(error, ssl.SSLError):
            raise Fault("invalid_request", f"cannot fetch {url}: {error}", "give a whole URL") from None
        raise _failed(url, error) from None
    except (OSError, http.client.HTTPException, zlib.error) as error:
        raise _failed(url, error) from None
    raise _failed(url, f"it redirects more than {_MAX_REDIRECTS} times")


def _route(url: SplitResult, env: dict[str, str]) -> tuple[http.client.HTTPConnection, str, dict[str, str]]:
    """The connection to make, and the request's target and headers."""
    if url.scheme not in ("http", "https") or not url.hostname:
        raise ValueError("it is not an http or https URL")
    host, port = url.hostname.encode("idna").decode(), url.port or {"http": 80, "https": 443}[url.scheme]
    target = quote((url.path or "/") + (f"?{url.query}" if url.query else ""), _URL_SAFE)
    headers = _HEADERS | _credentials("Authorization", url)
    direct = request.proxy_bypass_environment(host, {"no": env.get("no_proxy", "")})  # type: ignore[attr-defined]
    proxy = urlsplit("" if direct else env.get(f"{url.scheme}_proxy", ""))
    first_hop = (proxy.hostname, proxy.port or 80) if proxy.hostname else (host, port)
    if url.scheme == "https":
        context = ssl.create_default_context(cafile=env.get("SSL_CERT_FILE"))
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13 would refuse many a company's authority
        secure = http.client.HTTPSConnection(*first_hop, timeout=_QUIET_S, context=context)
        if proxy.hostname:
            secure.set_tunnel(host, port, _credentials("Proxy-Authorization", proxy))
        return secure, target, headers
    if proxy.hostname:
        target = f"http://{f'[{host}]' if ':' in host else host}{f':{port}' if port != 80 else ''}{target}"
        headers |= _credentials("Proxy-Authorization", proxy)
    return http.client.HTTPConnection(*first_hop, timeout=_QUIET_S), target, headers


def _credentials(header: str, url: SplitResult) -> dict[str, str]:
    if url.username is None:
        return {}
    pair = unquote(f"{url.username}:{url.password or ''}")
    return {header: f"Basic {base64.b64encode(pair.encode()).decode()}"}


def _send_body(response: http.client.HTTPResponse, channel: Channel, limit: int) -> bool:
    """Whether it had to be cut. Some servers compress unasked."""
    gzip = zlib.decompressobj(31) if response.getheader("Content-Encoding") == "gzip" else None
    while chunk := response.read1(2**16):
        if channel.closed:
            raise Closed
        chunk = gzip.decompress(chunk, limit + 1) if gzip else chunk
        channel.send(chunk[:limit])
        if (limit := limit - len(chunk)) < 0:
            return True
    if response.length:
        raise http.client.HTTPException("the answer broke off")
    return False


def _failed(url: str, cause: object) -> Fault:
    return Fault("unavailable", f"cannot fetch {url}: {cause}", "check the URL and the network settings")
