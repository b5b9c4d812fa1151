import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roost.extensions.mcp.lines import Dropped
from roost.extensions.mcp.messages import fit_to_parse
from roost.schema.jsonsize import MAX_VALUES


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(["\ud83d", "\ude00", "\\", "ud83d", "a"]), max_size=6).map("".join))
def test_only_lone_halves_of_a_character_are_replaced(text):
    mended = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    assert json.loads(fit_to_parse(json.dumps(text).encode())) == mended


def test_what_is_inside_a_text_is_no_value():
    message = json.dumps({"text": json.dumps([["a\\"]] * MAX_VALUES, indent=1)}).encode()
    assert fit_to_parse(message) == message


@pytest.mark.parametrize("before", [b"", b': "\ndata: '])
@pytest.mark.parametrize("value", [0, [], "\\", {"a": "b"}])
def test_too_many_values_are_refused(before, value):
    with pytest.raises(Dropped, match="JSON values"):
        fit_to_parse(before + json.dumps([value] * (MAX_VALUES + 1)).encode())
