from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.metrics import Scrape
from tests.support.server import alive, error_of
from tests.support.sites import Site
from tests.support.waiting import wait_for

POOL = 2


@pytest.fixture(scope="module", params=["bubblewrap", "ordinary-user", "nsjail"])
def anywhere(request, site):
    return site(request.param)


@pytest.fixture(scope="module")
def usual(site):
    return site("bubblewrap")


def spares_of(server):
    """Their guests, once the pool is full."""
    wait_for(lambda: Scrape(server)("spares") == POOL == len(server.spares()), "the pool to fill")
    return server.spares()


def guest_of(server, workspace):
    server.sh(workspace, "true")
    return server.guest_of(workspace)


def test_a_spare_serves_one_new_workspace_as_its_own_sandbox_would(anywhere):
    spares, workspace = spares_of(anywhere), anywhere.create(settings={"env": {"COLOUR": "teal"}})
    assert anywhere.sh(workspace, "ls -A /workspace ~ /tmp | grep -c .; echo $COLOUR") == "3\nteal\n"
    assert (guest := guest_of(anywhere, workspace)) in spares
    anywhere.sh(workspace, "echo one > file; echo two > ~/file")
    assert (anywhere.copy_of(workspace) / "file").read_text() == "one\n"

    anywhere.call("POST", f"/sandboxes/{workspace}/stop")
    assert not alive(guest)
    assert not (anywhere.data.scratch / workspace).exists()
    assert guest not in spares_of(anywhere)
    assert anywhere.sh(workspace, "cat file ~/file") == "one\ntwo\n"


def test_a_fork_and_an_evicted_workspace_find_their_files_in_a_spare(anywhere):
    workspace = anywhere.create()
    anywhere.sh(workspace, "mkdir d; echo one > d/file; chmod 555 d; echo two > ~/file")
    fork = anywhere.call("POST", f"/workspaces/{workspace}/fork", json={})["id"]
    anywhere.evict(workspace)
    for each in (fork, workspace):
        spares = spares_of(anywhere)
        assert guest_of(anywhere, each) in spares
        assert anywhere.sh(each, "cat d/file ~/file; stat -c %a d") == "one\ntwo\n555\n"
        anywhere.tool(each, "write", path="new", content="x")
        assert [file["path"] for file in anywhere.snapshots(each)[-1]["files"]] == ["new"]


def test_settings_that_are_fixed_at_launch_get_a_sandbox_of_their_own(usual):
    for body in (
        {"settings": {"read_only": ["docs"]}},
        {"settings": {"limits": {"disk_mb": 10}}},
        {"settings": {"mounts": [{"type": "memory", "path": "/mnt/fast", "size_mb": 8}]}},
        {"attach": str(usual.folder())},
    ):
        spares = spares_of(usual)
        assert guest_of(usual, usual.create(**body)) not in spares
        assert spares_of(usual) == spares


def test_a_burst_beyond_the_pool_gives_each_workspace_a_sandbox_to_itself(usual):
    spares, workspaces = spares_of(usual), [usual.create() for _ in range(3 * POOL)]
    with ThreadPoolExecutor(len(workspaces)) as pool:
        list(pool.map(lambda each: usual.sh(each, f"touch {each} ~/{each} /tmp/{each}"), workspaces))
    guests = {guest_of(usual, each) for each in workspaces}
    assert len(guests) == len(workspaces)
    assert spares < guests
    for each in workspaces:
        assert usual.sh(each, "ls; ls ~; ls /tmp").split() == [each] * 3


def test_a_spare_that_dies_is_replaced_and_leaves_nothing(usual):
    dead, folders = spares_of(usual), list(usual.data.copies.glob("spare-*"))
    for each in dead:
        each.kill()
    wait_for(lambda: not any(each.exists() for each in folders), "their folders to go")
    fresh = spares_of(usual)
    assert guest_of(usual, usual.create()) in fresh - dead


@pytest.mark.slow
def test_spares_end_with_the_server_and_a_claimed_ones_files_do_not():
    server = Site("bubblewrap").forked().start()
    try:
        spares, workspace = spares_of(server), server.create()
        server.put(workspace, "file", b"kept")
        assert guest_of(server, workspace) in spares
        spares, folders = spares_of(server), list(server.data.copies.glob("spare-*"))
        server.kill()
        server.start()
        assert not any(map(alive, spares))
        assert not any(each.exists() for each in folders)
        assert server.get(workspace, "file") == b"kept"

        spares = spares_of(server)
        server.stop()
        assert not any(map(alive, spares))
        assert [each.name for each in server.data.copies.iterdir()] == [workspace]
        assert not list(server.data.scratch.iterdir())
    finally:
        server.close()


@pytest.mark.slow
def test_a_spare_whose_copy_cannot_be_filled_is_ended(start_server):
    server = start_server(ROOST_SPARES=POOL)
    workspace = server.create()
    server.put(workspace, "file", b"kept")
    server.evict(workspace)
    spares, packs = spares_of(server), server.data_dir / "store/packs"
    away = packs.rename(packs.with_name("away"))
    error_of(server.api.post(f"/sandboxes/{workspace}/start"), 500, "corrupt")
    assert sum(map(alive, spares)) == POOL - 1
    away.rename(packs)
    assert server.get(workspace, "file") == b"kept"
