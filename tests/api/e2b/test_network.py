import pytest
from e2b import ALL_TRAFFIC

from roost.api.e2b.control.network import Egress
from roost.errors import InvalidRequest
from tests.support.origins import ALLOWED, Website


@pytest.mark.parametrize(
    ("rules", "internet", "setting"),
    [
        ({}, None, ("public", [], [])),
        ({}, False, ("none", [], [])),
        ({"allowOut": ["example.com"]}, None, ("public", [], [])),
        ({"allowOut": ["*.example.com"]}, False, ("allowlist", ["*.example.com"], [])),
        ({"allowOut": ["8.8.8.8"], "denyOut": [ALL_TRAFFIC]}, True, ("allowlist", ["8.8.8.8"], [])),
        (
            {"allowOut": ["8.8.8.1"], "denyOut": ["8.8.8.0/30"]},
            None,
            ("public", [], ["8.8.8.2/31", "8.8.8.0/32"]),
        ),
        ({"allowOut": ["8.0.0.0/8"], "denyOut": ["8.8.8.8", "::1"]}, None, ("public", [], ["::1/128"])),
    ],
)
def test_what_is_allowed_beats_what_is_denied(rules, internet, setting):
    assert tuple(Egress.model_validate(rules).setting(internet).values()) == setting


def test_a_name_is_no_exception_to_a_range():
    with pytest.raises(InvalidRequest, match=r"example\.com"):
        Egress(allow_out=["example.com"], deny_out=["8.8.8.8"]).setting(None)


@pytest.mark.slow
def test_rules_hold_and_change_while_it_runs(start_server, point_at, make, tmp_path):
    point_at(start_server(ROOST_ALLOWED_PRIVATE=ALLOWED))
    sandbox = make(allow_internet_access=False)
    with Website(tmp_path) as website:

        def status():
            return sandbox.commands.run(
                f"curl -so /dev/null -w '%{{http_code}}' http://{website.place}/"
            ).stdout

        assert status() == "403"
        sandbox.update_network({"allow_out": [ALLOWED], "deny_out": [ALL_TRAFFIC]})
        assert status() == "200"
        sandbox.update_network({"deny_out": [ALLOWED]})
        assert status() == "403"
        assert sandbox.get_info().network["deny_out"] == [ALLOWED]
        sandbox.update_network({})
        assert status() == "200"
    sandbox.kill()
