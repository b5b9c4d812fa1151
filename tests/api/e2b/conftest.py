import pytest
from e2b import Sandbox

from tests.support.e2b import variables


@pytest.fixture(autouse=True)
def point_at(server, monkeypatch):
    """Points the SDKs at the shared server, and then at whichever it is called with."""

    def point(target):
        for name, value in variables(target).items():
            monkeypatch.setenv(name, value)
        return target

    monkeypatch.delenv("E2B_DEBUG", raising=False)
    monkeypatch.setenv("NO_PROXY", "*")
    point(server)
    return point


@pytest.fixture
def make(point_at):
    """Makes sandboxes that last as long as the test."""
    made = []

    def create(*arguments, kind=Sandbox, **options):
        made.append(kind.create(*arguments, **options))
        return made[-1]

    yield create
    for each in made:
        each.kill()


@pytest.fixture
def sbx(make):
    return make()
