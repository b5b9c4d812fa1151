import itertools

import pytest

from tests.support.computers import Connected

_numbers = itertools.count()


@pytest.fixture
def server(site):
    """Its own backend is bubblewrap. `server.computer` is connected, and is for tests to share."""
    return site("computer")


@pytest.fixture
def connect(server):
    """Connects a computer of the test's own."""
    made = []

    def with_flags(*flags, to=server, **options):
        made.append(Connected(to, f"own{next(_numbers)}", *flags, **options))
        return made[-1].start()

    yield with_flags
    for each in made:
        each.close()
