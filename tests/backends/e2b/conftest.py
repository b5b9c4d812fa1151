import pytest

from tests.support.relay import Relay


class Gateway(Relay):
    """The way to the service, which can be `down`, or answer 404 to the requests that end in `refused`."""

    down = False
    refused = None

    def finish_request(self, client, address):
        if not self.down:
            super().finish_request(client, address)

    def passed_on(self, chunk):
        return chunk.replace(self.refused + b" HTTP/1.1", b"/nowhere HTTP/1.1") if self.refused else chunk


@pytest.fixture(scope="module")
def open_gateway(site):
    with Gateway(site("bubblewrap").url) as opened:
        yield opened


@pytest.fixture
def gateway(open_gateway):
    yield open_gateway
    open_gateway.down, open_gateway.refused = False, None


@pytest.fixture(scope="module")
def server(site, open_gateway, scripted):
    """It has variables of E2B's SDK that would all be fatal, as those of `roost env` would be."""
    nowhere = f"{open_gateway.url}/nowhere"
    misleading = dict.fromkeys(("E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL"), nowhere)
    misleading |= {"E2B_DEBUG": "true", "E2B_API_KEY": "e2b_00", "E2B_HTTP_VERSION": "9"}
    own = site("e2b").twin(
        open_gateway.url, ROOST_ALLOWED_PRIVATE="127.0.0.1", **misleading, **scripted.environment()
    )
    yield own.start()
    own.close()
