"""Real servers and workers on a real PostgreSQL and S3, behind the face of one `Server`."""

import itertools
import secrets
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx2

from tests.support.postgres import ask
from tests.support.server import ROOST, Server
from tests.support.waiting import wait_for


class Worker(Server):
    def __init__(self, data_dir, **variables):
        self.id = data_dir.name
        super().__init__(data_dir, command=[*ROOST, "worker"], ROOST_WORKER_ID=self.id, **variables)

    @contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


class _InTurn(httpx2.HTTPTransport):
    """Each request goes to the next server that runs, as through a load balancer."""

    def __init__(self, servers):
        super().__init__(limits=httpx2.Limits(max_connections=None))
        self._servers = servers
        self._turns = itertools.count()

    def handle_request(self, request):
        running = [each for each in self._servers if each.process.poll() is None]
        if httpx2.URL(self._servers[0].url).port == request.url.port:
            request.url = request.url.copy_with(
                port=httpx2.URL(running[next(self._turns) % len(running)].url).port
            )
        return super().handle_request(request)


class Cluster(Server):
    """`url`, `env` and the data folder are those of its first server; `api` takes the servers in turn."""

    def __init__(self, folder, postgres, minio, *arguments, servers=2, workers=3, **variables):
        folder.mkdir(exist_ok=True)
        self.folder, self.database_url = folder, postgres.new_database()
        shared = {
            "ROOST_DATABASE_URL": self.database_url,
            "ROOST_STORE_URL": minio.new_prefix(),
            "ROOST_VOLUMES_DIR": folder / "volumes",
            "ROOST_TOKEN": secrets.token_hex(24),
            "ROOST_SECRET_KEY": secrets.token_hex(24),
        }
        self.variables = shared | minio.variables() | variables
        self.servers = [
            Server(folder / f"server{number}", "--no-worker", *arguments, **self.variables)
            for number in range(servers)
        ]
        self.workers = {}
        for _ in range(workers):
            self.new_worker()
        self.data_dir, self.env = self.servers[0].data_dir, self.servers[0].env

    def new_worker(self, **variables):
        """One that is not yet started."""
        worker = Worker(self.folder / f"worker{len(self.workers)}", **self.variables | variables)
        self.workers[worker.id] = worker
        return worker

    @property
    def processes(self):
        return [*self.servers, *self.workers.values()]

    def start(self):
        _each(Server.start, self.processes)
        first = self.servers[0]
        self.url, self.token, self.pid, self.process = first.url, first.token, first.pid, first.process
        self.api = httpx2.Client(
            base_url=first.api.base_url,
            headers=first.api.headers,
            timeout=60,
            transport=_InTurn(self.servers),
        )
        return self

    def with_all_workers_ready(self):
        for worker in self.workers.values():
            if worker.process.poll() is not None or self.state_of(worker) != "ready":
                worker.stop()
                worker.start()
        return self

    def create_on(self, worker, **settings):
        """A new workspace that runs on `worker`. Each miss loads another, and so makes a hit likelier."""

        def attempt():
            workspace = self.create(settings=settings)
            self.sh(workspace, "true")
            return self.owner_of(workspace) is worker and workspace

        return wait_for(attempt, f"a workspace on {worker.id}")

    def stop(self, how=signal.SIGTERM):
        for group in (self.workers.values(), self.servers):
            _each(lambda process: process.stop(how), [each for each in group if each.process])
        self.api.close()

    def close(self):
        """Without the wait for a drain."""
        self.stop(signal.SIGKILL)

    @property
    def log(self):
        return "".join(f"--- {each.data_dir.name}\n{each.log}" for each in self.processes if each.process)

    def kept(self):
        ours = "SELECT relid::regclass::text FROM pg_stat_user_tables"
        rows = [(table, self.ask(f"SELECT * FROM {table}")) for (table,) in self.ask(ours)]
        files = [each for process in self.processes for each in process.kept()]
        return [*files, *((table, repr(content).encode()) for table, content in rows)]

    def owner_of(self, workspace):
        return self.workers[self.status(workspace)["worker"]]

    def copy_of(self, workspace):
        return self.owner_of(workspace).copy_of(workspace)

    def descendants(self, name=None):
        return [each for worker in self.workers.values() for each in worker.descendants(name)]

    def state_of(self, worker):
        return self.call("GET", f"/workers/{worker.id}")["state"]

    def await_state(self, worker, state):
        wait_for(
            lambda: self.state_of(worker) == state, f"{worker.id} to be {state}", timeout=90, pause_s=0.1
        )

    def ask(self, statement, *parameters):
        return ask(self.database_url, statement, *parameters)


def _each(action, processes):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(action, processes))
