import pytest

from tests.support.kubernetes import Node


@pytest.fixture(scope="session")
def node():
    return Node.shared()
