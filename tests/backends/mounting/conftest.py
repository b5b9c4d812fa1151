import pytest


@pytest.fixture(params=["bubblewrap", "ordinary-user", "docker"])
def server(request, site):
    return site(request.param)
