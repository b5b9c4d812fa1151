import pytest


@pytest.fixture
def server(site):
    return site("docker")


@pytest.fixture
def another(server):
    """Starts a further server on the same engine, with these variables."""
    started = []

    def start(**variables):
        started.append(server.twin(**variables))
        return started[-1].start()

    yield start
    for each in started:
        each.close()
