import os

import pytest

from roost.config import load_config
from roost.errors import InvalidConfig


@pytest.fixture(autouse=True)
def file(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("ROOST_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ROOST_DATA_DIR", str(tmp_path))
    return tmp_path / "roost.toml"


def test_flags_beat_variables_which_beat_the_file(file, monkeypatch):
    file.write_text('port = 1\nhost = "file"\nmodel = "file"')
    monkeypatch.setenv("ROOST_PORT", "2")
    monkeypatch.setenv("ROOST_HOST", "variable")
    config = load_config(port=3, host=None)
    assert (config.port, config.host, config.model) == (3, "variable", "file")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_file_loads_as_people_save_it(file, encoding):
    file.write_bytes('# é\r\nAllowed-Hosts = ["a"]\r\n'.encode(encoding))
    assert load_config().allowed_hosts == ["a"]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"prot = 1", "did you mean 'port'"),
        (b"host = a", "TOML"),
        (b"# \xe9", "UTF-8"),
        (b"port = -1", "port"),
    ],
)
def test_a_bad_file_names_the_cause(file, content, said):
    file.write_bytes(content)
    with pytest.raises(InvalidConfig, match=said):
        load_config()


def test_a_file_in_the_current_folder_is_never_read(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/roost.toml").write_text('backend = "host"')
    monkeypatch.chdir(tmp_path / "project")
    assert load_config().backend == "bubblewrap"


@pytest.mark.parametrize("value", ["/a:/b", '["/a", "/b"]'])
def test_a_variable_can_hold_a_list(monkeypatch, value):
    monkeypatch.setenv("ROOST_ALLOWED_ROOTS", value)
    assert list(map(str, load_config().allowed_roots)) == ["/a", "/b"]
