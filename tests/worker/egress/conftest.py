import pytest
import trustme

from tests.support.origins import ALLOWED, Listening, Shouter, Website
from tests.support.sites import Site


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture(scope="session")
def server(authority):
    """Its operator has opened one loopback address and one domain, and trusts the tests' authority."""
    with authority.cert_pem.tempfile() as pem:
        own = Site("bubblewrap", ROOST_ALLOWED_PRIVATE=f"{ALLOWED},*.open.localhost", ROOST_EXTRA_CAS=pem)
        yield own.forked().start()
        own.close()


@pytest.fixture
def website(tmp_path):
    (tmp_path / "hello.txt").write_text("hello")
    with Website(tmp_path) as plain:
        yield plain


@pytest.fixture
def secure(website, authority):
    with Website(website.folder, authority=authority) as encrypted:
        yield encrypted


@pytest.fixture
def shouter():
    with Listening(Shouter) as listening:
        yield listening
