import random

from hypothesis import given, settings
from hypothesis import strategies as st

from roost.store.chunks import BLOCK, cut
from roost.store.writer import writing

SIZES = st.sampled_from([0, 1, 100, BLOCK - 1, BLOCK, BLOCK + 1, 3 * BLOCK, 5 * 2**20])


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.booleans(), SIZES), max_size=6), st.sampled_from([4097, BLOCK, 2**24]))
def test_the_cuts_depend_on_the_bytes_alone(parts, step):
    pieces = [size if hole else random.Random(size).randbytes(size) for hole, size in parts]
    data = b"".join(map(bytes, pieces))
    found = list(cut(pieces))
    assert b"".join(map(bytes, found)) == data
    assert found == list(cut(data[start : start + step] for start in range(0, len(data), step)))


def test_a_hole_of_a_terabyte_is_a_number():
    assert list(cut([b"a" * BLOCK, 2**40, b"z"])) == [b"a" * BLOCK, 2**40, b"z"]


def test_an_insertion_stores_only_the_chunks_around_it(store):
    data = random.Random(0).randbytes(40 * 2**20)
    changed = data[: 2**23] + b"new" + data[2**23 :]
    for content, most in ((data, 41 * 2**20), (changed, 4 * 2**20)):
        with writing(store) as writer:
            size, chunks = writer.add_content([content])
            writer.finish()
        assert 0 < writer.stored < most
        assert (size, b"".join(store.pieces([chunks]))) == (len(content), content)
