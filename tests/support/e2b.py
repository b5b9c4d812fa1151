"""Pointing E2B's SDKs at a test's own server. Left to themselves, they would call E2B's service."""


def variables(server):
    access = server.call("GET", "/system/e2b")
    urls = dict.fromkeys(("E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL"), server.url)
    return urls | {"E2B_DOMAIN": access["domain"], "E2B_API_KEY": access["api_key"]}
