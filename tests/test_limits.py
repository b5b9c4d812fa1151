"""The table in docs/limits.md has the code's figures."""

import importlib
import re

import pytest
from pydantic import TypeAdapter, ValidationError

from roost.config import Config
from roost.schema.access import SecretValue
from roost.schema.approvals import ApprovalPolicy
from roost.schema.base import Name, SandboxPath, Variables, VariableValue
from roost.schema.hooks import CommandHandler
from roost.schema.network import Network
from roost.schema.sessions import NewMessage
from roost.schema.settings import Settings
from roost.schema.spec import SkillSpec, Spec
from roost.schema.workspaces import LabelName, Labels
from tests.support.sites import CHECKOUT

UNITS = {"": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}


def constants(module, *names):
    return [getattr(importlib.import_module(f"roost.{module}"), name) for name in names]


def bound(schema):
    return next(schema[key] for key in ("maxLength", "maxItems", "maxProperties") if key in schema)


def of(kind):
    return bound(TypeAdapter(kind).json_schema())


def fields(model, *names):
    schemas = [model.model_json_schema()["properties"][name] for name in names]
    return [bound(each) for each in schemas]


def longest(accepted):
    """The most letters that the validator `accepted` takes."""
    for length in range(1, 2000):
        try:
            accepted("a" * (length + 1))
        except ValidationError:
            return length
    raise AssertionError("it has no bound")


def default(setting):
    return Config.model_fields[setting].default


def in_the_code():
    """Each row's figures, by how the row begins."""
    c, labels = constants, TypeAdapter(Labels).validate_python
    weight, node = c("catalog.documents", "_MAX_WEIGHT", "_NODE_WEIGHT")
    json_bytes, values = c("schema.base", "MAX_JSON_BYTES"), c("schema.jsonsize", "MAX_VALUES")
    devices = longest(lambda letters: Settings(devices=[str(number) for number in range(len(letters))]))
    return {
        "A URL": c("api.heads", "MAX_URL"),
        "A request's headers": c("api.heads", "MAX_HEADERS", "MAX_HEADER_BYTES"),
        "The time to send them": c("api.heads", "HEAD_S"),
        "A JSON body": json_bytes + values,
        "Its nesting": c("schema.jsonsize", "MAX_DEPTH"),
        "A WebSocket message": json_bytes,
        "A page of a list": c("schema.base", "MAX_PAGE"),
        "The name of a workspace": [longest(TypeAdapter(Name).validate_python)],
        "A path |": [of(SandboxPath)],
        "A command |": c("schema.commands", "MAX_COMMAND_BYTES"),
        "An `env`": [of(Variables), of(VariableValue), *c("schema.base", "_MAX_VARIABLES_BYTES")],
        "A workspace's labels": [
            of(Labels),
            longest(TypeAdapter(LabelName).validate_python),
            longest(lambda value: labels({"a": value})),
        ],
        "A secret": fields(SecretValue, "value"),
        "A message |": fields(NewMessage, "content", "attachments"),
        "A spec": fields(Spec, "models", "mcp_servers", "skills") + fields(SkillSpec, "files"),
        "`mounts`": fields(Settings, "mounts", "hooks", "computers"),
        "`read_only`": [*fields(Settings, "read_only", "hidden", "artifacts"), devices],
        "`network.allow`": fields(Network, "allow", "deny", "forward"),
        "An attached project's submodules": c("backends.mounting.git", "_MAX_SUBMODULES", "_MAX_FOLDERS"),
        "`approval.rules`": fields(ApprovalPolicy, "rules"),
        "A hook's `matcher`": [
            *c("schema.regexes", "MAX_LENGTH"),
            CommandHandler.model_json_schema()["properties"]["timeout_seconds"]["maximum"],
        ],
        "An import": [default("import_max_mb") * 2**20, default("import_max_entries")],
        "Its zstd window": [
            2 ** c("store.archives.upload", "_WINDOW_LOG")[0],
            *c("store.archives.tar_reading", "_MAX_HEADER_BYTES"),
        ],
        "A folder uploaded": c("guest.archive", "MAX_ENTRIES") + c("guest.tars", "_MAX_HEADERS"),
        "A path in a snapshot": c("guest.treewire", "MAX_DEPTH", "MAX_PATH"),
        "The listing of a folder in an S3": c("worker.objects.exchange", "_MAX_LISTING"),
        "The listing of a folder with": [default("max_folder_mb") * 2**20],
        "The folders of a workspace": c("sandbox.trees", "_MAX_FOLDERS"),
        "The changed files": c("worker.copies.attribution", "_LISTED"),
        "A text file in a diff": c("store.patches", "MAX_BYTES", "_MAX_LINES"),
        "The holes in an artifact": c("worker.history.artifacts", "_MAX_HOLES"),
        "Live sandboxes": [default("max_active"), default("queue_s")],
        "Running commands": c("guest.table", "MAX_RUNNING"),
        "Finished commands": c("guest.table", "_MAX_FINISHED"),
        "A command's stdout": c("guest.output", "KEPT", "_LOG_CAP"),
        "A CDI spec": c("backends.cdi.spec", "_MAX_BYTES"),
        "A watched folder": c("guest.watch", "MAX_ENTRIES"),
        "Connections from": c("worker.egress.egress", "MAX_CONNECTIONS", "_PER_SECOND", "_BURST"),
        "The head of a request through": c("sandbox.http", "_MAX_HEAD"),
        "Viewers": c("desktop.audience", "MAX_VIEWERS"),
        "A frame": c("guest.wire", "MAX_PAYLOAD", "MAX_LIST"),
        "A message to a computer": c("backends.computers.protocol", "MAX_MESSAGE"),
        "Tools on offer": c("extensions.kits", "MAX_TOOLS") + c("extensions.mcp.listing", "MAX_TOOLS"),
        "A tool's result": c("tools.tool", "MAX_TEXT"),
        "`exec`": c("tools.shell", "_LONGEST"),
        "`read`": c("tools.read", "MAX_WIDTH"),
        "An image": c("tools.images", "MAX_BYTES", "MAX_SIDE"),
        "`edit`": c("tools.edit", "MAX_BYTES", "MAX_REPLACEMENTS"),
        "`glob`": c("tools.glob", "MAX_PATHS") + c("tools.grep", "MAX_LINES"),
        "The alternatives": c("guest.globs", "_MAX_ALTERNATIVES"),
        "A search": c("guest.listing", "MAX_FILES"),
        "Files in other encodings": c("guest.search", "MAX_RECODED"),
        "Keys or chords": c("desktop.keys", "MAX_CHORDS"),
        "A run's warnings": c("engine.transcript", "_MAX_WARNINGS"),
        "`fetch`": c("tools.fetch", "_MAX_BYTES") + c("guest.fetch", "_MAX_REDIRECTS"),
        "Subagents": c("engine.directives", "MAX_DEPTH"),
        "A reply from a model": c("engine.models.declared", "_MAX_REPLY_BYTES"),
        "Files of one kind": c("catalog.sources", "MAX_ENTRIES", "_MAX_FILES"),
        "One file": c("catalog.sources", "MAX_BYTES", "_MAX_TOTAL"),
        "YAML": [*c("catalog.documents", "MAX_CHARACTERS", "_MAX_DEPTH"), weight // node],
        "Reading them all": c("catalog.assembly", "_BUDGET_S"),
        "Models": [
            *c("catalog.assembly", "_MAX_MODELS"),
            *c("catalog.mcp_servers", "MAX_SERVERS"),
            *c("catalog.settings", "_MAX_SKILL_DIRS"),
        ],
        "A skill's name": c("catalog.skills", "_MAX_NAME") + c("catalog.shapes", "_MAX_EXPANDED"),
        "Other files that": c("catalog.sources", "MAX_NAMED"),
        "The patterns in": c("catalog.inputs", "_MAX_PATTERNS"),
        "An agent's or a base prompt": c("catalog.instructions", "MAX_CHARACTERS"),
        "`AGENTS.md`": c("catalog.instructions", "MAX_CHARACTERS") + c("catalog.contents", "MAX_MEMORY"),
        "A skill's description": [
            *c("catalog.skills", "MAX_DESCRIPTION", "MAX_INSTRUCTIONS"),
            *c("extensions.skills.listing", "MAX_LISTING"),
        ],
        "A catalog's": c("catalog.assembly", "_MAX_PROBLEMS"),
        "Skills in one install": [
            *c("extensions.skills.finding", "_MAX_SKILLS"),
            c("extensions.skills.finding", "_MAX_MB")[0] * 2**20,
            *c("extensions.skills.finding", "_MAX_ENTRIES"),
        ],
        "A message from an MCP server": c("extensions.mcp.lines", "MAX_MESSAGE") + values,
        "An MCP result's": c("extensions.mcp.tools", "_MAX_STRUCTURED"),
        "The schema of an MCP tool": c("extensions.mcp.listing", "_MAX_SCHEMA", "_MAX_SCHEMAS"),
        "An MCP server's pages": [
            *c("extensions.mcp.listing", "_MAX_PAGES", "_MAX_DESCRIPTION"),
            *c("extensions.mcp.tools", "_MAX_IMAGES"),
        ],
        "An action's input": c("extensions.actions", "_MAX_VARIABLE"),
        "A hook's answer": c("extensions.handlers", "MAX_ANSWER") + c("extensions.answers", "_MAX_CONTEXT"),
        "A plugin's configuration": c("extensions.plugins.configuration", "_MAX_BYTES")
        + c("extensions.plugins.line", "_STDERR_KEPT"),
        "A document": c("schema.knowledge", "MAX_DOCUMENT_BYTES", "MAX_PASSAGES"),
        "A Connect message": json_bytes,
        "Files in one upload": c("api.e2b.envd.transfers", "_MAX_FILES") + c("sandbox.details", "MAX_LISTED"),
        "Watchers": c("guest.notices", "MAX_WATCHERS", "MAX_WAITING"),
        "Interpreter contexts": [
            *c("api.e2b.interpreter.contexts", "MAX_CONTEXTS"),
            *c("api.e2b.interpreter.messages", "MAX_LINE"),
        ],
    }


def in_the_table():
    page = (CHECKOUT / "docs/limits.md").read_text()
    table = page.partition("| What | At most | Beyond it |\n|---|---|---|\n")[2].partition("\n\n")[0]
    for row in (line.removeprefix("| ") for line in table.splitlines() if not line.startswith("| **")):
        figures = re.findall(r"(\d+(?:,\d{3})*)(?: ([KMG]iB))?", row.split(" | ")[1])
        yield row, [int(number.replace(",", "")) * UNITS[unit] for number, unit in figures]


def test_each_row_has_the_figures_that_the_code_has():
    expected = in_the_code()
    for row, figures in in_the_table():
        start = next((each for each in expected if row.startswith(each)), None)
        if start is None:
            pytest.fail(f"this test does not know the row: {row}")
        assert figures == expected.pop(start), row
    assert not expected
