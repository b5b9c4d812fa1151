"""The soak: several users at mixed work on one real server. `scripts/test soak --help` has its options.

In the first half the server is killed again and again. A kill also frees whatever it has leaked, so the
second half is one process's, and is measured at rests: the work pauses, all is verified, and every sandbox
is stopped.
"""

import argparse
import random
import shutil
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from roost.server.memory import TRIM_EVERY_S
from tests.soak.host import SPARES, Holdings, Host
from tests.soak.user import User, Writer

_USERS = 4
_CALM_ROUNDS = 6
_SETTLING_S = 20
_SLACK = {"memory_mb": 12, "descriptors": 8, "threads": 8}
"""What pools and caches may differ by, between the two halves of the calm."""


def main():
    parser = argparse.ArgumentParser(prog="scripts/test soak", description=__doc__.partition(". ")[0])
    parser.add_argument("--minutes", type=float, default=20, help="of work, without the rests (default 20)")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="of each user's choices")
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="roost-soak-"))
    print(f"Seed {options.seed}. The server's data and log are in {folder}, which a failure leaves.")
    with Writer() as model:
        host = Host(folder / "data", ROOST_GC_EVERY_S=60, **model.environment())
        try:
            soak(host, [User(host, f"user{n}", options.seed) for n in range(_USERS)], options)
        finally:
            host.close()
    shutil.rmtree(folder)
    print("Nothing was lost, and nothing leaked.")


def soak(host, users, options):
    half_s, chance = options.minutes * 30, random.Random(options.seed)
    print(f"{'':<14}{'operations':>11}{'kills':>7}", *Holdings._fields, sep="  ")

    with at_work(users) as failed:
        deadline = time.monotonic() + half_s
        while not failed.wait(chance.uniform(0.2, 10)) and time.monotonic() < deadline:
            host.kill_and_start(chance.uniform(0.1, 2) if chance.random() < 0.2 else None)
    rest(host, users, "after kills")

    load_what_is_rare(host.server)
    rests = []
    for number in range(1, _CALM_ROUNDS + 1):
        with at_work(users) as failed:
            failed.wait(half_s / _CALM_ROUNDS)
        rests.append(rest(host, users, f"calm {number}"))

    finish(host, users)
    done = sum((user.done for user in users), Counter())
    print(f"{done.total()} operations:", ", ".join(f"{count} {kind}" for kind, count in done.most_common()))
    print(f"{host.kills} kills cut {sum(user.cut_short for user in users)} calls short.")

    # The first round warms it up. Pools come and go, so it is the least of several rests that tells.
    earlier, later = rests[1 : _CALM_ROUNDS // 2], rests[-2:]
    for name, slack in _SLACK.items():
        before, after = (min(getattr(each, name) for each in some) for some in (earlier, later))
        assert after <= before + slack, f"{name} grew from {before} to {after}"


def load_what_is_rare(server):
    """Guessing an encoding loads 25 MB of models, once. Random bytes would cause that at some later time."""
    workspace = server.create()
    server.put(workspace, "old.txt", "Größere Änderungen für später".encode("cp1252"))
    assert "Größere" in server.tool(workspace, "read", path="old.txt")["text"]
    server.call("DELETE", f"/workspaces/{workspace}")


@contextmanager
def at_work(users):
    """Gives an event that is set when one of them fails."""
    over = threading.Event()

    def work(user):
        try:
            while not over.is_set():
                user.step()
        finally:
            over.set()

    with ThreadPoolExecutor(len(users)) as pool:
        working = [pool.submit(work, user) for user in users]
        try:
            yield over
        finally:
            over.set()
    for each in working:
        each.result()


def rest(host, users, title):
    for user in users:
        user.verify_all()
    assert host.holdings().sandboxes, "no sandbox is seen, so neither would one be that has leaked"
    for user in users:
        user.stop_all()
    time.sleep(TRIM_EVERY_S + 1)
    return settled(host, users, title, SPARES)


def finish(host, users):
    store = users[0].client.store
    checked = store.check()
    assert checked.ok, checked
    print(f"The store is sound: {checked.blobs} blobs in {checked.packs} packs, from {checked.roots} roots.")
    for user in users:
        user.delete_all()
    store.gc()
    usage = store.usage()
    assert usage.packs == usage.copies == 0, usage
    host.server.check()
    host.server.stop()
    settled(host, users, "shut down", 0)
    assert not (left := list(host.server.data.copies.iterdir())), left
    assert "Traceback" not in host.server.log, "the server's log has a traceback"


def settled(host, users, title, spares):
    """Its holdings, once they are no more than those of `spares` sandboxes."""
    deadline = time.monotonic() + _SETTLING_S
    while not (clean := _is_clean(held := host.holdings(), spares)) and time.monotonic() < deadline:
        time.sleep(0.2)
    figures = (f"{value:>{len(name)}}" for name, value in held._asdict().items())
    operations = sum(user.done.total() for user in users)
    print(f"{title:<14}{operations:>11}{host.kills:>7}", *figures, sep="  ", flush=True)
    assert clean, f"something has leaked; the orphans are {host.orphans()}"
    return held


def _is_clean(held, spares):
    # A spare is bubblewrap, the guest and at most one keeper.
    within = (
        max(held.sandboxes, held.cgroups, held.scratch_folders) <= spares and held.processes <= 3 * spares
    )
    return within and held.orphans == held.mounts == 0


if __name__ == "__main__":
    main()
