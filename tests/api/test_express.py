"""A command in the plainest form skips the router. Nobody must be able to tell."""

import re

import pytest

from tests.support.metrics import Scrape

PLAINEST, USUAL = "application/json", "application/json; charset=utf-8"


def told(server, sandbox, body, kind, **headers):
    response = server.api.post(
        f"/sandboxes/{sandbox}/commands", content=body, headers={"Content-Type": kind, **headers}
    )
    text = re.sub(r"\bp[0-9a-f]{8}\b", "PROCESS", response.text)
    return response.status_code, {**response.headers, "date": ""}, text


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b'{"command": "echo out; echo err >&2; exit 3"}', 200),
        (b'\xef\xbb\xbf{"command": "cat", "stdin": "\xc3\xa9", "timeout_s": "5"}', 200),
        (b'{"command": "true", "cwd": "missing"}', 404),
        (b'{"command": "true", "misspelt": 1}', 400),
        (b'{"command": "\\ud800"}', 400),
        (b'{"command": ', 400),
        (b"", 400),
        (b"[" * 100, 400),
        (b'{"command": "\xff"}', 400),
    ],
)
def test_the_answer_is_the_routers(server, workspace, body, status):
    answer = told(server, workspace, body, PLAINEST)
    assert answer == told(server, workspace, body, USUAL)
    assert answer[0] == status


@pytest.mark.parametrize("sandbox", ["missing", "w0123456789abcdef", "plugin0123456789abcdef"])
@pytest.mark.parametrize("accept", ["*/*", "text/event-stream"])
def test_so_it_is_without_a_workspace(server, sandbox, accept):
    answer = told(server, sandbox, b'{"command": "true"}', PLAINEST, Accept=accept)
    assert answer == told(server, sandbox, b'{"command": "true"}', USUAL, Accept=accept)
    assert answer[0] == 404


def test_it_is_counted_as_that_route(server, workspace):
    def count():
        return Scrape(server)("requests_total", route="/api/v1/sandboxes/{sandbox}/commands", status="200")

    server.sh(workspace, "true")
    before = count()
    server.sh(workspace, "true")
    assert count() == before + 1
