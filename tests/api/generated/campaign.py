"""Sends every operation its example, that example made awkward, and what Schemathesis generates.

`test_generated_requests.py` runs it, in a network namespace that has only loopback. It prints each fault.
"""

import argparse
import json
import random
import re
import signal
import sys
import threading
from collections import Counter
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote

import httpx2
import hypothesis
import hypothesis.strategies
import psutil
import schemathesis
from hypothesis.errors import Unsatisfiable
from schemathesis.core import NotSet
from schemathesis.core.control import SkipTest
from schemathesis.core.errors import InvalidSchema
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from tests.api.generated import awkward
from tests.api.generated.confinement import Confinement
from tests.api.generated.examples import REFUSED, example
from tests.api.generated.things import Things
from tests.support import probe
from tests.support.cluster import Cluster
from tests.support.minio import Minio
from tests.support.model import ScriptedModel
from tests.support.postgres import Postgres
from tests.support.server import Server

_MAKE_A_WORKSPACE = ("create_workspace", "get_or_create_workspace", "fork_workspace")


@hypothesis.strategies.composite
def _cases(draw, operation, mode):
    try:
        return draw(operation.as_strategy(mode))
    except InvalidSchema:
        if not mode.is_negative:
            raise
        return hypothesis.reject()  # in spoiling the schema, Schemathesis has made one that nothing fits


class Campaign:
    def __init__(self, server, model, confine, seed):
        self._server, self._confine, self._seed = server, confine, seed
        self._things = Things(server, model)
        self._random = random.Random(seed)
        self.faults = {}
        self.statuses = Counter()

    def send_the_example(self, operation):
        response = self._send(operation, request := self._example(operation))
        if not (response.is_success or _name(operation) in REFUSED):
            self._fault(operation, request, f"the example is refused: {response.text}")

    def send_awkward_values(self, operation, at_most):
        trials = list(
            awkward.trials(self._example(operation), operation.definition.raw.get("parameters", []))
        )
        for value, place in self._random.sample(trials, min(at_most, len(trials))):
            request = awkward.put(value, self._example(operation), place)
            self._send(operation, request, shown=f"{place} = {value!r:.40}")

    def send_generated(self, operation, count):
        if not (count and operation.definition.raw.keys() & {"parameters", "requestBody"}):
            return
        raw = operation.definition.raw
        # Where nothing can be wrong, Hypothesis would search for long before it gave up.
        can_be_wrong = "application/json" in raw.get("requestBody", {}).get("content", {}) or any(
            each["in"] == "query" for each in raw.get("parameters", [])
        )
        modes = schemathesis.GenerationMode
        for mode in modes if can_be_wrong else [modes.POSITIVE]:

            @hypothesis.seed(self._seed)
            @hypothesis.settings(
                max_examples=count + 1,  # the first is the simplest that there is, whatever the seed
                phases=[hypothesis.Phase.generate],
                database=None,
                deadline=None,
                suppress_health_check=list(hypothesis.HealthCheck),
            )
            @hypothesis.given(_cases(operation, mode))
            def collect(case):
                cases.append(case)  # noqa: B023

            cases = []
            try:
                collect()
            except (Unsatisfiable, SkipTest):
                assert mode.is_negative, operation.label  # nothing that it takes can be wrong
            for case in cases[-count:]:
                self._send(operation, self._grounded(operation, case))

    def _example(self, operation):
        return example(self._things, _name(operation), operation.path)

    def _grounded(self, operation, case):
        """Mostly with the example's real things, since a generated id names nothing."""
        real, chance = self._example(operation), self._random.random
        is_all_path = (
            not (case.query or case.headers) and isinstance(case.body, NotSet) and "body" not in real
        )
        request = {
            "path": case.path_parameters if is_all_path or chance() < 0.1 else real["path"],
            "query": dict(case.query or {}),
            "headers": dict(case.headers or {}),
        }
        if not isinstance(case.body, NotSet):
            request["body"] = case.body
        for part in ("query", "body"):
            if isinstance(request.get(part), dict) and isinstance(real.get(part), dict):
                shared = [name for name in request[part] if name in real[part] and chance() < 0.5]
                request[part] = request[part] | {name: real[part][name] for name in shared}
        if "body" in real and (isinstance(real["body"], bytes) or "body" not in request) and chance() < 0.5:
            request["body"] = real["body"]
        return request

    def _send(self, operation, request, shown=None):
        built = self._built(operation, self._confine(request))
        try:
            response = self._server.api.send(built, stream=True)
            is_endless = "event-stream" in response.headers.get("content-type", "") and built.method == "GET"
            response.close() if is_endless else response.read()
        except httpx2.TransportError as error:
            self._fault(operation, shown or request, repr(error))
            return httpx2.Response(599)
        self.statuses[response.status_code] += 1
        if response.is_server_error or response.status_code == 401:  # the token is always right
            self._fault(operation, shown or request, f"{response.status_code} {response.text}")
        elif "json" in response.headers.get("content-type", "") and _name(operation) != "exchange_mcp":
            try:
                checks = [status_code_conformance, response_schema_conformance]
                case = operation.Case(path_parameters=dict.fromkeys(request["path"], "any"))
                case.validate_response(response, checks=checks)
            except FailureGroup as failures:
                self._fault(operation, shown or request, str(failures.exceptions[0]))
        if response.is_success:
            self._things.forget_what_is_spoiled(_name(operation))
            self._follow_up(operation, shown or request, response)
        return response

    def _follow_up(self, operation, request, response):
        """What has been accepted must also work."""
        if _name(operation) in _MAKE_A_WORKSPACE and response.status_code == 201:
            made = response.json()["id"]
            for method, path in (("POST", f"/sandboxes/{made}/start"), ("DELETE", f"/workspaces/{made}")):
                if (then := self._server.api.request(method, path)).is_server_error:
                    self._fault(operation, request, f"then {method} {path}: {then.text}")

    def _built(self, operation, request):
        path = operation.path.format(**{name: _escaped(value) for name, value in request["path"].items()})
        query = "&".join(
            f"{_escaped(name)}={_escaped(each)}"
            for name, value in request["query"].items()
            for each in (value if isinstance(value, list) else [value])
            if name != "wait_s" or not _is_a_long_wait(each)
        )
        headers = {
            name: re.sub(rb"[\0-\x1f\x7f]", b"", _encoded(value)).strip()
            for name, value in request["headers"].items()
            if re.fullmatch(r"[\w-]+", name, re.ASCII) and name.lower() != "authorization"
        }
        body = request.get("body", b"")
        return self._server.api.build_request(
            operation.method.upper(),
            f"{self._server.url}{path}?{query}"[:60_000],
            headers=headers,
            content=body if isinstance(body, bytes) else json.dumps(body, default=repr),
        )

    def _fault(self, operation, request, what):
        if (kind := (operation.label, re.sub(r"\d+|'.*'", "", what)[:70])) not in self.faults:
            self.faults[kind] = f"{operation.label}\n  {request!a:.1500}\n  {what!a:.600}"
            print(self.faults[kind], flush=True)


def _name(operation):
    return operation.definition.raw["operationId"]


def _encoded(value):
    return str(value).encode(errors="surrogatepass")


def _escaped(value):
    return quote(_encoded(value), safe="").replace(".", "%2E")


def _is_a_long_wait(value):
    try:
        return 0.05 < float(value) <= 86400
    except (TypeError, ValueError, OverflowError):
        return False


class _Nothing(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(404)

    do_POST = do_GET

    def log_message(self, *_):
        pass


def _set_up(stack, folder, cluster):
    up = [name for name, interface in psutil.net_if_stats().items() if interface.isup]
    assert up == ["lo"], "it needs a network namespace of its own"
    own = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Nothing))
    threading.Thread(target=own.serve_forever, daemon=True).start()
    confine = Confinement(folder / "allowed", f"127.0.0.1:{own.server_port}")
    model = stack.enter_context(ScriptedModel())
    variables = model.environment("anthropic") | {
        "HOME": folder,
        "ROOST_ALLOWED_ROOTS": f"{confine.folder}:{probe.WHEELS}",
        "ROOST_ALLOWED_PRIVATE": confine.address,
    }
    if cluster:
        services = stack.enter_context(Postgres()), stack.enter_context(Minio(folder))
        server = Cluster(folder / "cluster", *services, servers=1, workers=1, ROOST_LEASE_S=120, **variables)
    else:
        server = Server(folder / "data", **variables)
    stack.callback(server.start().stop)
    return server, model, confine


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--awkward", type=int, required=True, help="at most so many for each operation")
    parser.add_argument(
        "--generated", type=int, required=True, help="so many valid ones, and as many invalid"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a pattern for the operations' names")
    parser.add_argument("--cluster", action="store_true")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("it was ended"))
    with ExitStack() as stack:
        server, model, confine = _set_up(stack, options.folder, options.cluster)
        schema = schemathesis.openapi.from_dict(server.api.get(f"{server.url}/openapi.json").json())
        schema.config.generation.update(with_security_parameters=False)
        campaign = Campaign(server, model, confine, options.seed)
        every = (each.ok() for each in schema.get_all_operations())
        operations = [each for each in every if re.search(options.only, _name(each))]
        assert operations
        for operation in operations:
            campaign.send_the_example(operation)
        for operation in operations:
            campaign.send_awkward_values(operation, options.awkward)
            campaign.send_generated(operation, options.generated)
        server.check()
    print(f"{len(operations)} operations; answers: {dict(sorted(campaign.statuses.items()))}")
    assert "Traceback" not in server.log, server.log[-20_000:]
    sys.exit(bool(campaign.faults))


if __name__ == "__main__":
    main()
