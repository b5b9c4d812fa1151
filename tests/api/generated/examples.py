"""For each operation, a request that succeeds and gives as many fields as it can.

A request is a dict of `path`, `query`, `headers` and `body`. Commands, URLs and host paths are stand-ins,
which `confinement` replaces.
"""

import io
import re
import tarfile

from tests.api.generated.things import fresh
from tests.support import probe
from tests.support.skills import skill, zipped

REFUSED = {
    **dict.fromkeys(("connect_overlay", "disconnect_overlay"), "the workspace has no overlay"),
    **dict.fromkeys(
        ("start_desktop", "take_control", "hand_back_control", "close_viewers", "close_viewer"),
        "the workspace has no desktop",
    ),
    "clone_skills": "the URL is no repository's",
    "abandon_sandbox": "the workspace is not on a computer",
    "get_worker": "an embedded server has no worker",
    "drain_worker": "it would leave a cluster without its worker",
}
"""The operations whose examples need not succeed."""

_THING_AFTER = {
    "sandboxes": "workspace",
    "processes": "process",
    "mcp-servers": "mcp_server",
    **{f"{name}s": name for name in ("workspace", "session", "run", "approval", "snapshot", "artifact")},
    **{f"{name}s": name for name in ("volume", "runtime", "profile", "skill", "plugin", "token", "secret")},
    **{f"{name}s": name for name in ("computer", "worker")},
}
_WORD_AFTER = {"ports": "8000", "steps": "0", "viewers": "v0", "tools": "grep", "actions": "tell"}

_ENV = {"A": "b"}
_NETWORK = {
    "mode": "allowlist",
    "allow": ["*.example.test:443"],
    "deny": ["192.0.2.0/24"],
    "forward": [{"port": 5432, "to": "own"}],
}
_MCP_SERVER = {
    "description": "a",
    "command": "a",
    "args": ["a"],
    "env": _ENV,
    "cwd": ".",
    "timeout_s": 5,
    "include": ["a*"],
}
_SPEC = {
    "instructions": "a",
    "memory": "a",
    "models": {"own": {"provider": "openai-compatible", "name": "a", "url": "a", "context_window": 9000}},
    "mcp_servers": {"local": _MCP_SERVER, "remote": {"url": "a", "headers": _ENV}},
    "skills": [{"name": "own", "files": {"SKILL.md": skill("own")["SKILL.md"], "a": {"base64": "YQ=="}}}],
}
_SETTINGS = {
    "limits": {"disk_mb": 100, "files": 1000},
    "env": _ENV,
    "read_only": ["kept"],
    "hidden": ["unseen"],
    "mounts": [
        {"type": "host", "source": "", "path": "/mnt/host"},
        {"type": "memory", "size_mb": 1, "path": "/mnt/memory"},
        {"type": "volume", "name": "mounted", "path": "/mnt/volume"},
        {"type": "private", "path": "private"},
    ],
    "network": _NETWORK,
    "idle_s": 60,
    "ttl_s": 6000,
    "artifacts": ["*.txt"],
    "extensions": {"skills": ["a"], "mcp_servers": "all"},
    "approval": {"timeout_s": 5, "rules": [{"tool": "exec", "match": "a*", "decision": "deny"}]},
    "models": {"default": "a", "allow": ["a*"]},
    "runs": {"max_steps": 5, "timeout_s": 60, "max_tokens": 1000},
    "hooks": [
        {"name": "a", "events": ["run_end"], "matcher": "a", "handler": {"type": "command", "command": "a"}},
        {"name": "b", "events": ["run_end"], "handler": {"type": "http", "url": "a", "headers": _ENV}},
    ],
}
_FEW_SETTINGS = {"env": _ENV, "limits": {"files": 1000}}


def _tar():
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("empty"))
    return packed.getvalue()


def _rpc(method, **params):
    return {
        "headers": {"accept": "application/json, text/event-stream"},
        "body": {"jsonrpc": "2.0", "id": 1, "method": method, "params": params},
    }


def _given(t, operation):
    """What an example has besides the things that its path names."""
    match operation:
        case "run_command":
            return {"body": {"command": "a", "cwd": ".", "env": _ENV, "stdin": "a", "timeout_s": 5}}
        case "send_input":
            return {"body": b"a"}
        case "send_signal":
            return {"body": {"signal": "SIGCONT"}}
        case "download_file" | "stat_file" | "delete_file":
            return {"query": {"path": t.file}}
        case "upload_file":
            return {"query": {"path": fresh(), "mode": "644"}, "body": b"a"}
        case "make_folder":
            return {"body": {"path": fresh()}}
        case "move_file":
            return {"body": {"source": t.file, "destination": fresh()}}
        case "upload_folder":
            return {"query": {"path": fresh()}, "body": _tar()}
        case "call_tool":
            return {"body": {"pattern": "a", "path": ".", "include": "*", "context": 1}}
        case "exchange_mcp":
            return _rpc("tools/call", name="write", arguments={"path": "a", "content": "a"})
        case "set_network":
            return {"path": {"sandbox": t.changeable}, "body": _NETWORK}
        case "create_workspace":
            body = {"name": fresh(), "labels": _ENV, "settings": _SETTINGS, "runtime": t.runtime}
            return {"headers": {"idempotency-key": fresh()}, "body": body | {"spec": _SPEC}}
        case "get_or_create_workspace":
            settings = {"profile": t.profile, "env": {"A": {"secret": t.secret}}}
            return {"path": {"name": fresh()}, "body": {"attach": fresh(), "settings": settings}}
        case "change_workspace":
            body = {"name": fresh(), "labels": _ENV, "settings": _SETTINGS}
            return {"path": {"workspace": t.changeable}, "body": body}
        case "create_session":
            return {"body": {"title": "a", "model": "a", "scope": "shared"}}
        case "send_message":
            attachments = [{"name": "a", "base64": "YQ=="}]
            limits = {"max_steps": 1, "timeout_s": 60, "max_tokens": 1000}
            return {"body": {"content": "a", "attachments": attachments, "limits": limits}}
        case "compact_session":
            assert t.run
            return {"body": {"focus": "a"}}
        case "rewind_session" | "undo_run":
            return {"body": {"run": t.run, "force": True}}
        case "retry_run" | "cancel_run":
            return {"path": {"run_id": t.failed_run}}
        case "decide_approval":
            return {"body": {"decision": "deny", "reason": "a"}}
        case "create_snapshot" | "add_computer":
            return {"body": {"name": fresh()}}
        case "restore_snapshot":
            return {"body": {"snapshot": t.snapshot, "paths": ["."]}}
        case "fork_workspace":
            return {"body": {"snapshot": t.snapshot, "name": fresh(), "labels": _ENV}}
        case "diff_workspace":
            return {"query": {"from": t.snapshot}}
        case "import_archive":
            return {"body": _tar()}
        case "run_action":
            return {"path": {"workspace": t.declaring}, "body": {"input": {"a": "b"}}}
        case "get_catalog":
            return {"path": {"workspace": t.declaring}}
        case "restart_mcp_server":
            return {"path": {"sandbox": t.declaring, "name": "declared"}}
        case "create_runtime":
            source = {"workspace": t.workspace, "snapshot": t.snapshot, "settings": _FEW_SETTINGS}
            return {"body": {"name": fresh(), "description": "a", "setup_timeout_s": 5, **source}}
        case "upload_runtime":
            return {"path": {"name": fresh()}, "body": _tar()}
        case "put_profile":
            return {"path": {"name": fresh()}, "body": {"settings": _SETTINGS}}
        case "upload_skills":
            return {"body": zipped(skill(fresh()))}
        case "clone_skills":
            return {"body": {"url": "a", "ref": "main", "path": "a"}}
        case "change_skill":
            return {"body": {"version": 1}}
        case "put_mcp_server":
            return {"body": _MCP_SERVER}
        case "install_plugin":
            assert t.knowing
            return {"body": {"name": "knowledge", "upgrade": True, "config": {"passage_size": 500}}}
        case "upload_plugin":
            return {"body": probe.zipped(probe.files(name=fresh()))}
        case "change_plugin":
            return {"body": {"enabled": False, "config": {"greeting": "a"}, "settings": _FEW_SETTINGS}}
        case "ingest_document":
            return {"path": {"workspace": t.knowing}, "query": {"source": "a"}, "body": b"Some words"}
        case "list_documents":
            return {"path": {"workspace": t.knowing}}
        case "delete_document":
            return {"path": {"workspace": t.knowing}, "query": {"source": t.document}}
        case "search_knowledge":
            return {"path": {"workspace": t.knowing}, "query": {"query": "words"}}
        case "create_token":
            scope = {"workspaces": [t.workspace], "permissions": ["create"], "settings": _FEW_SETTINGS}
            return {"body": {"name": "a", "ttl_s": 60, **scope}}
        case "set_secret":
            return {"body": {"value": "never shown"}}
        case "drain_worker":
            return {"path": {"worker_id": "another"}}
        case "check_store":
            return {"body": {}}
    return {}


def example(things, operation, path):
    request = {"path": {}, "query": {}, "headers": {}} | _given(things, operation)
    for before, name in re.findall(r"([\w-]+)/\{(\w+)\}", path):
        if name not in request["path"]:
            request["path"][name] = _WORD_AFTER.get(before) or getattr(things, _THING_AFTER[before])
    return request
