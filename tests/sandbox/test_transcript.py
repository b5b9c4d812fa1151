from hypothesis import given, settings
from hypothesis import strategies as st

from roost.sandbox.transcript import Excerpt, Feed, StreamState

seeded = settings(derandomize=True, database=None, deadline=None)


@seeded
@given(
    st.lists(st.binary(min_size=1, max_size=6) | st.sampled_from([b"\xe6", b"\x95", b"\xb0", b"\xf0\x9f"]))
)
def test_a_feed_passes_on_exactly_the_bytes_and_the_text_however_they_are_cut(pieces):
    feed, events, offset = Feed("stdout", 0), [], 0
    for piece in pieces:
        events += feed.add(offset, piece)
        offset += len(piece)
    events += feed.finish()
    assert b"".join(event.data for event in events) == b"".join(pieces)
    assert "".join(event.text for event in events) == b"".join(pieces).decode(errors="replace")


@seeded
@given(st.text("a数😀", min_size=30), st.integers(8, 29))
def test_a_cut_splits_no_character_and_counts_what_it_omits(text, limit):
    excerpt, size = Excerpt(0), len(text.encode())
    excerpt.add(0, text.encode())
    shown, cut, _ = excerpt.render(StreamState(size=size, log=None, logged=0), limit=limit, final=True)
    head, note, tail = shown.split("\n")
    assert (cut, text.startswith(head), text.endswith(tail)) == (True, True, True)
    assert note == f"[... {size - len((head + tail).encode()):,} bytes omitted ...]"
