import pytest

from roost import Client, Forbidden, InvalidConfig, RoostError, ServerUnreachable, Unauthorized
from tests.support.relay import Relay


def test_the_data_folders_server_is_found(server, monkeypatch):
    monkeypatch.setenv("ROOST_DATA_DIR", str(server.data_dir))
    with Client() as client:
        assert client.url == server.url
        assert client.system().default_backend == "bubblewrap"


def test_without_a_server_the_error_says_how_to_get_one():
    with pytest.raises(ServerUnreachable, match="roost serve"):
        Client()


@pytest.mark.parametrize("suffix", ["", "/", "/api/v1"])
def test_variables_name_the_server(server, monkeypatch, suffix):
    monkeypatch.setenv("ROOST_URL", server.url + suffix)
    monkeypatch.setenv("ROOST_TOKEN", f"{server.token}\n")
    with Client() as client:
        assert client.system().version


@pytest.mark.parametrize(
    "url", ["localhost:1", "ftp://host", "http://", "http://host:port", "http://host:99999"]
)
def test_a_malformed_url_is_refused(url):
    with pytest.raises(InvalidConfig):
        Client(url, "token")


def test_the_local_token_is_not_offered_to_another_address(server, monkeypatch):
    monkeypatch.setenv("ROOST_DATA_DIR", str(server.data_dir))
    with Relay(server.url) as elsewhere, pytest.raises(Unauthorized, match="no token"):
        Client(elsewhere.url)


def test_a_wrong_token_is_not_replaced_by_the_local_one(server, monkeypatch):
    monkeypatch.setenv("ROOST_DATA_DIR", str(server.data_dir))
    with Client(token="wrong") as client, pytest.raises(Unauthorized):
        client.system()


def test_only_a_caller_who_reads_the_data_folder_attaches_any_folder(start_server, tmp_path, monkeypatch):
    own = start_server()
    (tmp_path / "project").mkdir()
    with Client(own.url, own.token) as remote, pytest.raises(Forbidden):
        remote.workspaces.attach(tmp_path / "project")
    monkeypatch.setenv("ROOST_DATA_DIR", str(own.data_dir))
    with Client() as local:
        assert local.workspaces.attach(tmp_path / "project").info().attach == str(tmp_path / "project")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_loopback_traffic_avoids_the_proxy(server, monkeypatch, host):
    with Relay(server.url) as proxy:
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        with Client(server.url.replace("127.0.0.1", host), server.token) as client:
            assert client.system().version
    assert not proxy.requests


def test_an_answer_that_is_cut_short_is_a_roost_error(server):
    with Relay(server.url, cut_after=20) as relay, Client(relay.url, server.token) as client:
        with pytest.raises(RoostError, match="lost the server") as raised:
            client.system()
        assert raised.type is ServerUnreachable
