"""`AGENTS.md` as people save it, seen from where it matters: the model's prompt."""

import codecs

import pytest

from roost.catalog.instructions import MAX_CHARACTERS
from roost.catalog.sources import MAX_BYTES
from roost.schema.base import MAX_PAGE
from tests.support.chat import Chat

ENGLISH = "# Rules\nAsk at the café before you deploy, naïve or not.\nRun the tests."
CHINESE = "# 规则\n提交代码之前请先运行所有的测试。\n不要修改数据目录中的文件。"


@pytest.fixture
def server(server_for, api, model):
    return server_for(api)


@pytest.fixture
def chat(server, workspace):
    return Chat(server, workspace)


def prompt_and_warnings(chat, model):
    model.script("Hello.")
    warnings = chat.ask("Hello")["warnings"]
    return model.requests[-1].system, warnings


SAVED = {
    "utf-8": (ENGLISH, ENGLISH.encode()),
    "bom-crlf": (ENGLISH, codecs.BOM_UTF8 + ENGLISH.replace("\n", "\r\n").encode()),
    "cr": (ENGLISH, ENGLISH.replace("\n", "\r").encode()),
    "utf-16-le": (ENGLISH, codecs.BOM_UTF16_LE + ENGLISH.replace("\n", "\r\n").encode("utf-16-le")),
    "utf-16-be": (CHINESE, codecs.BOM_UTF16_BE + CHINESE.encode("utf-16-be")),
    "cp1252": (ENGLISH, ENGLISH.encode("cp1252")),
    "gbk": (CHINESE, CHINESE.encode("gbk")),
}


@pytest.mark.parametrize(("text", "saved"), SAVED.values(), ids=SAVED)
def test_it_reads_the_same_however_it_was_saved(chat, model, text, saved):
    chat.server.put(chat.workspace, "AGENTS.md", saved)
    prompt, warnings = prompt_and_warnings(chat, model)
    assert prompt.endswith(f"AGENTS.md\n\n{text}")
    assert warnings == []


@pytest.mark.parametrize(
    "setup",
    [
        "echo Right > agents.md",
        f"echo Right > agents.MD; seq {MAX_PAGE + 1} | xargs touch",
        "echo Right > AGENTS.md; echo Wrong > AGENTS.MD",
        "echo Right > CLAUDE.md; ln -s CLAUDE.md AGENTS.md",
    ],
)
def test_it_is_found_in_any_case_and_behind_a_link(chat, model, setup):
    chat.sh(setup)
    prompt, warnings = prompt_and_warnings(chat, model)
    assert prompt.endswith("\n\nRight")
    assert warnings == []


@pytest.mark.parametrize("setup", ["true", "touch AGENTS.md"])
def test_no_instructions_are_no_problem(chat, model, setup):
    chat.sh(setup)
    prompt, warnings = prompt_and_warnings(chat, model)
    assert "AGENTS.md" not in prompt
    assert warnings == []


@pytest.mark.parametrize(
    "setup",
    [
        "mkdir AGENTS.md",
        "mkfifo AGENTS.md",
        "ln -s elsewhere AGENTS.md",
        "ln -s AGENTS.md AGENTS.md",
        "echo Secret > AGENTS.md; chmod 000 AGENTS.md",
        "head -c 5000 /bin/ls > AGENTS.md",
        f"yes Secret | head -c {MAX_BYTES + 1} > AGENTS.md",
    ],
)
def test_a_file_that_cannot_be_used_is_reported(chat, model, setup):
    chat.sh(setup)
    prompt, [warning] = prompt_and_warnings(chat, model)
    assert warning.startswith("AGENTS.md is left out: ")
    assert "Secret" not in prompt


def test_a_long_file_is_cut_between_characters_and_the_cut_is_reported(chat, model):
    chat.server.put(chat.workspace, "AGENTS.md", ("规" * MAX_CHARACTERS + "则").encode())
    prompt, [warning] = prompt_and_warnings(chat, model)
    assert (prompt.count("规"), prompt.count("则")) == (MAX_CHARACTERS, 0)
    assert "is cut after" in warning
    assert warning in prompt
