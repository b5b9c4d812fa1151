"""Under load, in a seeded order: a worker and its disk go, one freezes, and the services crash."""

import os
import random
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import count, pairwise
from operator import gt

import httpx2
import pytest

from tests.support.chat import Chat
from tests.support.cluster import Cluster
from tests.support.minio import Minio
from tests.support.model import ScriptedModel, call
from tests.support.postgres import Postgres
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

SEED = int(os.environ.get("ROOST_TESTS_SEED", "9"))
USERS = 4

# The database itself notes who holds each lease, and who moves each head.
AUDIT = """
CREATE TABLE audit (number serial, kind text, key text, term text);
CREATE FUNCTION note_lease() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO audit (kind, key, term) VALUES ('lease', NEW.key, NEW.term); RETURN NULL; END $$;
CREATE FUNCTION note_head() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO audit (kind, key, term)
    VALUES ('head', NEW.workspace_id, split_part(current_setting('application_name'), ' ', 2));
    RETURN NULL; END $$;
CREATE TRIGGER audit AFTER INSERT OR UPDATE OF term ON leases FOR EACH ROW EXECUTE FUNCTION note_lease();
CREATE TRIGGER audit AFTER UPDATE OF tree, home, epoch ON heads FOR EACH ROW EXECUTE FUNCTION note_head();
"""


class Credulous(ScriptedModel):
    """It writes the file that the task names. It believes a tool, unless it is told of a loss afterwards.

    The one in the home is saved only at the run's end, so a worker that dies does take some along.
    """

    def answer(self, request):
        name = next(text for text in reversed(request.said("user")) if text.startswith("file-"))
        last = request.turns[-1]
        done = last.role == "tool" and "written" in last.text
        self.script(
            "Done." if done else call("exec", command=f"echo {name} | tee {name} > ~/{name}; echo written"),
            prompt=request.prompt,
        )
        return super().answer(request)


class User:
    """Keeps two runs in its session's queue, and sends again what got no answer."""

    def __init__(self, cluster):
        self.chat = Chat(cluster)
        self.runs = {}
        self.ended = 0

    def work(self, enough):
        for number in count():
            name = f"file-{self.chat.id}-{number}"
            request = {"json": {"content": name}, "headers": {"Idempotency-Key": name}}
            self.runs[name] = self._insist("POST", f"{self.chat.path}/messages", **request)["run_id"]
            if number:
                self._outwait([*self.runs.values()][-2])
            if enough.is_set():
                return self._outwait(self.runs[name])
        return None

    def _outwait(self, run):
        wait_for(
            lambda: self._insist("GET", f"/runs/{run}")["finished_at"], f"{run} to end", 150, pause_s=0.25
        )
        self.ended += 1

    def _insist(self, method, path, **options):
        def answered():
            try:
                response = self.chat.server.api.request(method, path, **options)
            except httpx2.TransportError:
                return None
            assert response.is_success or response.status_code == 503, response.text
            return response.is_success and response.json()

        return wait_for(answered, f"an answer to {method} {path}", 150)


@pytest.mark.timeout(900)
def test_no_completed_work_is_lost_no_stale_owner_moves_a_head_and_no_run_is_stuck(tmp_path):
    chance, enough = random.Random(SEED), threading.Event()
    with ExitStack() as stack:
        postgres, minio, model = map(
            stack.enter_context, (Postgres(), Minio(tmp_path / "minio"), Credulous())
        )
        cluster = Cluster(tmp_path / "cluster", postgres, minio, ROOST_GC_EVERY_S=5, **model.environment())
        stack.enter_context(closing(cluster.start()))
        cluster.ask(AUDIT)
        users, pool = [User(cluster) for _ in range(USERS)], stack.enter_context(ThreadPoolExecutor(USERS))
        stack.callback(enough.set)
        load = [pool.submit(user.work, enough) for user in users]

        def let_all_get_on():
            marks = [(user, user.ended + 2) for user in users]
            wait_for(
                lambda: all(user.ended >= mark for user, mark in marks) or any(each.done() for each in load),
                "runs",
                200,
            )

        def busy_worker():
            return cluster.owner_of(chance.choice(users).chat.workspace)

        def lose_a_worker_and_its_disk():
            (worker := busy_worker()).kill()
            shutil.rmtree(worker.data_dir)
            cluster.await_state(worker, "lost")

        def freeze_a_worker_past_its_lease():
            with (worker := busy_worker()).frozen():
                cluster.await_state(worker, "lost")
                let_all_get_on()  # so that it thaws as the rival of those who have its workspaces
            cluster.await_state(worker, "ready")

        def crash_the_database():
            postgres.stop()
            enough.wait(chance.uniform(0, 2))
            postgres.start()

        def lose_the_database_for_a_lease():
            def restarts():
                return [each.log.count("starts afresh") for each in alive]

            alive = [each for each in cluster.workers.values() if each.process.poll() is None]
            before = restarts()
            postgres.stop()
            wait_for(lambda: all(map(gt, restarts(), before)), "the workers to give up", 60, pause_s=0.25)
            postgres.start()

        def crash_the_store():
            minio.stop()
            enough.wait(chance.uniform(0, 2))
            minio.start()

        faults = [
            lose_a_worker_and_its_disk,
            freeze_a_worker_past_its_lease,
            crash_the_database,
            lose_the_database_for_a_lease,
            crash_the_store,
        ]
        for fault in chance.sample(faults, len(faults)):
            let_all_get_on()
            enough.wait(chance.uniform(0, 0.5))
            fault()
        let_all_get_on()
        enough.set()
        for each in load:
            each.result()

        for user in users:
            runs = [user.chat.run(each) for each in user.runs.values()]
            assert [(run["status"], run["error"]) for run in runs] == [("completed", None)] * len(runs)
            assert all(first["finished_at"] <= second["started_at"] for first, second in pairwise(runs))
            cluster.evict(user.chat.workspace)
            for folder in (".", "~"):
                assert sorted(user.chat.sh(f"cat {folder}/file-*").split()) == sorted(user.runs)
        assert_only_holders_moved_heads(cluster.ask("SELECT kind, key, term FROM audit ORDER BY number"))
        cluster.collect()
        cluster.check()


def assert_only_holders_moved_heads(audit):
    holders, movers = {}, set()
    for kind, key, term in audit:
        if kind == "lease":
            holders[key] = term
        else:
            assert term == holders[key], f"{term} moved the head of {key}, which {holders[key]} held"
            movers.add((key, term))
    assert len(movers) >= USERS + 2, "no workspace has changed hands"
