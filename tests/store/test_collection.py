"""The two races that condemning guards against, each made to happen."""

import pytest

from roost.store.collection import collect
from roost.store.marking import Root
from roost.store.writer import writing


def garbage(store, data):
    with writing(store) as writer:
        content = writer.add_content([data])[1]
        writer.finish()
    return content


@pytest.mark.parametrize("looks", ["before the condemnation", "after it"])
def test_a_writer_that_needs_a_dead_blob_again_keeps_it(store, looks):
    content, named, session, writers = garbage(store, b"wanted again"), [], writing(store), []

    def write():
        writers[0].add_content([b"wanted again"])
        writers[0].finish()

    def roots():
        if not writers:  # the first mark, which finds nothing
            writers.append(session.__enter__())
            if looks == "before the condemnation":
                write()
        return list(named)

    def pause():
        if not named and any(pack.condemned for pack in store.index.packs()):
            if looks == "after it":
                write()
            named.append(Root("new", content=content))
            session.__exit__(None, None, None)

    collected = collect(store, roots, pause, thorough=True)
    assert list(store.pieces([content])) == [b"wanted again"]
    assert (collected.removed_packs, bool(writers[0].stored)) == (
        (1, True) if looks == "after it" else (0, False)
    )
    assert [pack.condemned for pack in store.index.packs()] == [False]


def test_strays_are_removed_and_strangers_are_not(store):
    for key in (f"packs/{'a' * 32}", f"packs/{'b' * 32}.partial", "packs/README"):
        store.bucket.put(key, b"x")
    collect(store, list, lambda: None, thorough=False)
    assert list(store.bucket.sizes("packs")) == ["packs/README"]
