"""How a client command reaches its server."""

import os
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from roost.cli import background, terminal
from roost.client.endpoint import Endpoint
from roost.datadir import DataDir, default_data_dir
from roost.errors import Busy
from roost.loading import loading

if TYPE_CHECKING:
    from roost.client.sync.client import Client


def connect() -> "Client":
    with loading():  # `roost exec` does without these
        import logging

        from roost.client.sync.client import Client

    logging.basicConfig(format="roost: %(message)s")
    logging.getLogger("roost").setLevel(logging.INFO)
    endpoint = find_or_start()
    return Client(endpoint.url, endpoint.token)


def find_or_start() -> Endpoint:
    if (data := local_data()) is None:
        return Endpoint.find()
    _insist_on_our_backend(data)
    record = background.ensure(data, port=urlsplit(os.environ.get("ROOST_URL", "")).port)
    if record.background and record.backend == "host":
        _warn_of_no_isolation()
    return Endpoint.of(record)


def local_data() -> DataDir | None:
    """The data folder whose server is meant, or None if ROOST_URL names another."""
    data = DataDir(default_data_dir())
    if not (url := os.environ.get("ROOST_URL")):
        return data
    # `roost env` may have exported the address of a background server that has since gone idle.
    last = data.last_server()
    return data if last and last.background and last.url == url else None


def _insist_on_our_backend(data: DataDir) -> None:
    wanted, record = os.environ.get("ROOST_BACKEND"), data.running_server()
    if wanted and record and record.background and record.backend != wanted and not background.retire(data):
        raise Busy(
            f"the background server has the backend {record.backend}, not {wanted}, and is at work",
            hint=f"try again when it is done, or end it: kill {record.pid}",
        )


@cache
def _warn_of_no_isolation() -> None:
    """No one sees what a background server says when it starts."""
    terminal.note("WARNING: NO ISOLATION: the server's backend is host, so commands run with all your rights")
