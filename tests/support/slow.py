import pytest


def slow_but_first(values):
    """Parameters of which CI tries only the first."""
    first, *rest = values
    return [first, *(pytest.param(each, marks=pytest.mark.slow) for each in rest)]
