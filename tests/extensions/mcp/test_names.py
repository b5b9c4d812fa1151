import re

from hypothesis import given, settings
from hypothesis import strategies as st

from roost.extensions.mcp.tools import alias_of

NAMES = st.text("ab_.-1规", max_size=5) | st.text("a_", min_size=60, max_size=70)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.sets(st.tuples(NAMES, NAMES), max_size=20))
def test_aliases_are_safe_and_distinct(tools):
    aliases = {alias_of(*each) for each in tools}
    assert len(aliases) == len(tools)
    assert all(re.fullmatch("[A-Za-z][A-Za-z0-9_-]{0,63}", alias) for alias in aliases)


def test_aliases_stay_as_rules_have_learnt_them():
    assert alias_of("git-hub", "create_issue") == "git-hub__create_issue"
    assert alias_of("a", "b__c") != alias_of("a__b", "c")
    assert alias_of("docs", "files.read") == "docs__files_read_601e4eb6"
