import pytest

from tests.support.desktop import Desk, need_a_desktop


@pytest.fixture(scope="package")
def desk(server):
    """One that tests share."""
    need_a_desktop()
    with Desk(server) as shared:
        yield shared
