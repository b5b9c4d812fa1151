import re

import pytest

from tests.support.chat import Chat, in_each_format


@in_each_format
def test_agents_md_is_read_afresh_for_each_run(chat, model):
    model.script("One.", "Two.")
    chat.server.put(chat.workspace, "AGENTS.md", b"Indent with {tabs}.")
    chat.ask("First")
    chat.server.put(chat.workspace, "AGENTS.md", b"Indent with spaces.")
    chat.ask("Second")
    first, second = (request.system for request in model.requests)
    assert "Indent with {tabs}." in first
    assert "Indent with spaces." in second
    assert "tabs" not in second


def test_the_prompt_names_the_paths_that_commands_see(chat, model):
    model.script("Hello.")
    assert chat.ask("Hello")["warnings"] == []
    workspace, home = chat.sh("pwd; echo $HOME").split()
    assert f"{workspace} is the project" in model.requests[0].system
    assert f"{home} is your home" in model.requests[0].system
    assert "through the proxy" in model.requests[0].system


def test_the_prompt_names_what_the_settings_protect(chat, model):
    chat.sh("mkdir data")
    chat.server.api.patch(f"/workspaces/{chat.workspace}", json={"settings": {"read_only": ["data"]}})
    model.script("Hello.")
    chat.ask("Hello")
    assert re.search(r"/workspace/data is .*\(read-only\)", model.requests[0].system)


@pytest.mark.slow
def test_the_model_is_told_when_nothing_confines_it(start_server, model):
    model.script("Hello.")
    Chat(start_server("--backend", "host", **model.environment())).ask("Hello")
    assert "own machine" in model.requests[0].system
    assert "through the proxy" not in model.requests[0].system


def test_a_broken_agents_md_is_reported_to_the_user_and_the_model(chat, model):
    chat.sh("mkdir AGENTS.md")
    model.script("Hello.")
    [warning] = chat.ask("Hello")["warnings"]
    assert warning.startswith("AGENTS.md is left out")
    assert [event["message"] for event in chat.events("run.warning")] == [warning]
    assert warning in model.requests[0].system
