"""Where each REST route is served.

One that is not named here goes to the owner of the workspace in its path, or else to any worker.
"""

import inspect
from collections.abc import Callable
from functools import cache

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from roost.api import routes
from roost.api.access.rules import subject_in
from roost.api.rest import (
    approvals,
    artifacts,
    computers,
    events,
    history,
    mcp_servers,
    plugins,
    profiles,
    runs,
    secrets,
    sessions,
    skills,
    store,
    system,
    tokens,
    workers,
    workspaces,
)
from roost.api.routing.hops import HEEDS_A_KEY
from roost.api.routing.relay import Relay
from roost.api.services import Services

_HERE = {
    *(approvals.list_approvals, approvals.get_approval, approvals.decide_approval),
    *(artifacts.list_artifacts, artifacts.delete_artifact),
    events.list_all_events,
    *(history.list_snapshots, history.get_snapshot, history.list_versions),
    *(profiles.list_profiles, profiles.get_profile, profiles.delete_profile),
    *(runs.get_run, runs.list_steps, runs.list_images),
    *(sessions.list_sessions, sessions.get_session, sessions.list_messages, sessions.list_runs),
    *(tokens.list_tokens, tokens.get_token, tokens.revoke_token),
    *(workers.list_workers, workers.get_worker, workers.drain_worker),
    *(secrets.list_secrets, system.get_e2b_access, workspaces.list_workspaces, workspaces.get_workspace),
}
"""The database has all that they need."""

_EVENTS = {workspaces.list_events, workspaces.list_latest_events, sessions.session_events}
"""A stream is served here. A page comes from the owner if there is one, who has the very latest in hand."""

_ANYWHERE = {artifacts.download_artifact}

_STEWARDS = {
    *(plugins.install_plugin, plugins.upload_plugin, plugins.change_plugin, plugins.delete_plugin),
    *(plugins.list_plugins, plugins.get_plugin, plugins.get_plugin_logs),
    *(computers.add_computer, computers.list_computers, computers.get_computer, computers.delete_computer),
    *(computers.open_line, computers.open_stream),
    *(store.check_store, store.collect_garbage),
}

_SPREAD = {
    *(secrets.set_secret, secrets.delete_secret, profiles.put_profile),
    *(skills.upload_skills, skills.clone_skills, skills.change_skill, skills.delete_skill),
    *(mcp_servers.put_mcp_server, mcp_servers.delete_mcp_server),
    *(plugins.install_plugin, plugins.upload_plugin, plugins.change_plugin, plugins.delete_plugin),
    *(computers.add_computer, computers.delete_computer),
}
"""They change what every worker keeps in memory."""


class Routing:
    """It stands behind the gate, so nobody without a token can set a worker in motion."""

    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app = app
        self._forwarding = services.forwarding

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        relay = self._forwarding(scope)
        await (self._choose(relay, scope) if relay else self._app)(scope, receive, send)

    def _choose(self, relay: Relay, scope: Scope) -> ASGIApp:
        if not scope["path"].startswith("/api/") or (found := routes.match(scope)) is None:
            return self._app
        endpoint, parameters = found[0].endpoint, found[1]
        scope["route"] = found[0].original_route  # as the router would, for the metrics
        if _heeds_a_key(endpoint):
            scope[HEEDS_A_KEY] = True
        streams = "text/event-stream" in HTTPConnection(scope).headers.get("accept", "").lower()
        if endpoint in _HERE or (endpoint in _EVENTS and streams):
            return self._app
        if endpoint in _STEWARDS:
            return relay.to_steward(spread=endpoint in _SPREAD)
        if endpoint in _ANYWHERE or (subject := subject_in(parameters)) is None:
            return relay.to_any(spread=endpoint in _SPREAD)
        value = parameters[subject.parameter]
        return relay.to_owner_of(
            lambda connection: subject.workspace_of(connection, value),
            or_else=self._app,
            only_if_held=endpoint in _EVENTS,
        )


@cache
def _heeds_a_key(endpoint: Callable[..., object]) -> bool:
    return "idempotency_key" in inspect.signature(endpoint).parameters
