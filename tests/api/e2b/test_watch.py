import asyncio

import pytest
from e2b import (
    AsyncSandbox,
    FileNotFoundException,
    InvalidArgumentException,
    SandboxException,
)

from roost.guest.notices import MAX_WAITING, MAX_WATCHERS
from tests.support.waiting import eventually


def told(events):
    return [f"{event.type.value} {event.name}" for event in events]


def uploads(events):
    """Whether a draft's attributes are heard of depends on the kernel."""
    return [each for each in told(events) if not each.startswith("chmod")]


def test_a_poll_has_all_that_happened_before_it(sbx):
    sbx.files.make_dir("w/old")
    deep = sbx.files.watch_dir("w", recursive=True, include_entry=True)
    flat = sbx.files.watch_dir("w")

    def after(command):
        sbx.commands.run(command, cwd="w")
        return told(deep.get_new_events())

    sbx.files.write("w/old/a", "1")
    sbx.files.write("w/old/a", "22")
    events = deep.get_new_events()
    assert uploads(events) == ["create old/a", "write old/a", "write old/a"]
    assert {event.name for event in events} == {"old/a"}
    assert (events[-1].entry.path, events[-1].entry.size) == ("/home/user/w/old/a", 2)
    assert after("echo > b; chmod 600 b; mv b c; rm c") == [
        *("create b", "write b", "chmod b", "rename b", "create c", "remove c")
    ]
    assert told(flat.get_new_events())[0] == "create b"
    made = after("mkdir -p x/y; echo > x/y/z")
    assert list(dict.fromkeys(made)) == ["create x", "create x/y", "create x/y/z", "write x/y/z"]
    assert after("mv x moved") == ["rename x", "create moved"]
    assert after("echo >> moved/y/z; mv moved ..") == ["write moved/y/z", "rename moved"]
    assert after("echo >> ../moved/y/z") == []

    with pytest.raises(FileNotFoundException):
        sbx.files.watch_dir("missing")
    with pytest.raises(InvalidArgumentException):
        sbx.files.watch_dir("w/old/a")


def test_watchers_and_their_queues_are_bounded(sbx):
    sbx.files.make_dir("w")
    flooded = sbx.files.watch_dir("w")
    sbx.commands.run(f"exec 3>w/a 4>w/b; for n in $(seq {MAX_WAITING}); do echo >&3; echo >&4; done")
    assert len(flooded.get_new_events()) == MAX_WAITING
    with pytest.raises(SandboxException, match=r"events were lost.*more often\)$"):
        flooded.get_new_events()

    for _ in range(MAX_WATCHERS - 1):
        sbx.files.watch_dir("w")
    with pytest.raises(SandboxException, match=f"has {MAX_WATCHERS} watchers"):
        sbx.files.watch_dir("w")
    flooded.stop()
    sbx.files.watch_dir("w")


def test_a_watch_streams(sbx):
    async def watch():
        files, events = (await AsyncSandbox.connect(sbx.sandbox_id)).files, []

        async def all_came():
            return "remove a" in told(events)

        await files.make_dir("w")
        handle = await files.watch_dir("w", events.append)
        await files.write("w/a", "1")
        await files.remove("w/a")
        await eventually(all_came)
        await handle.stop()
        return uploads(events)

    assert asyncio.run(watch()) == ["create a", "write a", "remove a"]
