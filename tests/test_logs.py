import json
import logging

import pytest

from roost import masking
from roost.server.logs import JsonFormatter
from tests.cli.command import Roost


def test_a_json_line_has_the_exception_and_no_secret(monkeypatch):
    monkeypatch.setattr(masking, "_spellings", ())
    masking.conceal(secret := '", "message": "')
    failure = (ValueError, ValueError(secret), None)
    record = logging.LogRecord("roost.part", logging.ERROR, "", 0, "two\nlines of %s", (secret,), failure)
    record.created = 0
    line = JsonFormatter().format(record)
    assert "\n" not in line
    assert json.loads(line) == {
        "time": "1970-01-01T00:00:00.000+00:00",
        "level": "error",
        "logger": "roost.part",
        "message": "two\nlines of [secret]",
        "exception": "ValueError: [secret]",
    }


@pytest.mark.slow
def test_what_ends_the_process_is_a_json_line_too(tmp_path):
    with Roost(tmp_path / "data", tmp_path) as roost:
        status, _, said = roost.run("worker", env={"ROOST_LOG_FORMAT": "json"})
    assert (status, json.loads(said)["level"]) == (1, "critical")
    assert "database_url" in json.loads(said)["message"]
