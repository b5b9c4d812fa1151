"""How a client command reaches its server."""

import os
from urllib.parse import urlsplit

from roost.cli import background
from roost.client.endpoint import Endpoint
from roost.client.sync.client import Client
from roost.datadir import DataDir, default_data_dir


def connect() -> Client:
    endpoint = find_or_start()
    return Client(endpoint.url, endpoint.token)


def find_or_start() -> Endpoint:
    if (data := local_data()) is None:
        return Endpoint.find()
    return Endpoint.of(background.ensure(data, port=urlsplit(os.environ.get("ROOST_URL", "")).port))


def local_data() -> DataDir | None:
    """The data folder whose server is meant, or None if ROOST_URL names another."""
    data = DataDir(default_data_dir())
    if not (url := os.environ.get("ROOST_URL")):
        return data
    # `roost env` may have exported the address of a background server that has since gone idle.
    last = data.last_server()
    return data if last and last.background and last.url == url else None
