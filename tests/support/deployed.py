"""A cluster that a Compose file or a chart has started, behind the face of one `Server`."""

import socket
from urllib.parse import urlsplit

import httpx2

from tests.support.builds import splice
from tests.support.server import Server
from tests.support.waiting import wait_for

PATIENCE_S = 600
"""Containers that start together are slow, and a first run loads the model's libraries."""


class Deployed(Server):
    """Only what goes through the API works."""

    def __init__(self, url, token):
        self.url, self.token = url, token
        headers = {"Authorization": f"Bearer {token}"}
        self.api = httpx2.Client(
            base_url=f"{url}/api/v1", headers=headers, timeout=PATIENCE_S, trust_env=False
        )

    def workers(self, state="ready"):
        return {each["id"]: each for each in self.call("GET", "/workers")["items"] if each["state"] == state}

    def await_worker(self, name, state):
        wait_for(
            lambda: name in self.workers(state), f"{name} to be {state}", timeout=PATIENCE_S, pause_s=0.5
        )


def leading_to(url):
    """For `Listening`: it carries each connection to the host and the port of `url`."""
    target = urlsplit(url)

    def carry(client, *_):
        with socket.create_connection((target.hostname, target.port)) as server:
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            splice(client, server)

    return carry
