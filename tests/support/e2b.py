"""Pointing E2B's SDKs at a test's own server. Left to themselves, they would call E2B's service."""

import httpx2


def variables(server):
    access = server.call("GET", "/system/e2b")
    urls = dict.fromkeys(("E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL"), server.url)
    return urls | {"E2B_DOMAIN": access["domain"], "E2B_API_KEY": access["api_key"]}


def call(server, method, path, *, headers=None, key=True, **options):
    """A request as the SDKs would send it, with the admin's token for a key."""
    headers = ({"X-API-Key": server.token} if key else {}) | (headers or {})
    return httpx2.request(method, server.url + path, headers=headers, trust_env=False, timeout=60, **options)


def envd(server, sandbox, method, path, *, headers=None, **options):
    """A request to a sandbox's daemon, for what no SDK would send."""
    own = {"E2b-Sandbox-Id": sandbox.sandbox_id, "X-Access-Token": sandbox._envd_access_token}
    return call(server, method, path, key=False, headers=own | (headers or {}), **options)
