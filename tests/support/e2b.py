"""Pointing E2B's SDKs at a test's own server. Left to themselves, they would call E2B's service."""

import shutil
import subprocess

import httpx2

from tests.support.needs import need
from tests.support.server import clean_environment
from tests.support.sites import CHECKOUT

CLIENTS = CHECKOUT / ".cache/e2b-clients"
PROGRAMS = CHECKOUT / "tests/api/e2b/programs"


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


def need_clients():
    need((CLIENTS / "installed").exists(), "E2B's other SDKs in .cache")


def run(*command, env):
    result = subprocess.run(
        command, env=clean_environment(**env), capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def run_javascript(program, *arguments, env, folder):
    need_clients()
    (folder / "node_modules").symlink_to(CLIENTS / "npm/node_modules")
    node = shutil.which("node", path=CLIENTS / "node/bin") or "node"
    return run(node, shutil.copy(PROGRAMS / program, folder), *arguments, env=env)
