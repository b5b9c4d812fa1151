"""What a client makes of a newer server's answers, and of a stranger's."""

import json

import httpx2
import pytest
from pydantic import TypeAdapter

from roost import Event, RoostError, Unavailable, Workspace
from roost.client import wire

EVENT = TypeAdapter(Event)


def answer(status, **content):
    return httpx2.Response(status, request=httpx2.Request("GET", "http://roost.invalid/x"), **content)


def test_an_unknown_event_is_skipped_and_a_broken_one_is_not():
    assert wire.parse_event(EVENT, '{"type": "snapshot.teleported", "workspace_id": "w"}') is None
    with pytest.raises(RoostError, match="name"):
        wire.parse_event(EVENT, '{"type": "workspace.created", "workspace_id": "w"}')


def test_an_unknown_setting_is_ignored(server, workspace):
    document = server.api.get(f"/workspaces/{workspace}").json()
    document["settings"]["from_the_future"] = 1
    assert wire.parse(Workspace, json.dumps(document)).id == workspace


def test_an_unknown_code_keeps_its_message():
    error = wire.error_in(
        answer(418, json={"error": {"code": "teapot", "message": "short", "hint": "stout"}})
    )
    assert (type(error), str(error)) == (RoostError, "short (stout)")


def test_a_gateways_error_page_counts_as_unavailable():
    error = wire.error_in(answer(502, text="<html>"))
    assert isinstance(error, Unavailable)
    assert "502 Bad Gateway" in error.message
