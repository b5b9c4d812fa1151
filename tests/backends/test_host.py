import pytest

from tests.support.server import error_of


def test_it_says_loudly_that_it_isolates_nothing(site):
    server = site("host")
    assert "WARNING: NO ISOLATION" in server.log
    assert not any(server.status(server.create())["enforced"][kind] for kind in ("filesystem", "network"))


@pytest.mark.parametrize("settings", [{"read_only": ["a"]}, {"hidden": ["a"]}, {"protect_git": True}])
def test_a_setting_that_it_cannot_honour_is_refused_by_name(site, settings):
    assert min(settings) in error_of(site("host").refusal(settings=settings), 400, "unsupported")["message"]


def test_a_workspace_cannot_choose_it_unless_the_operator_allows(server):
    error_of(server.refusal(settings={"backend": "host"}), 403, "forbidden")
