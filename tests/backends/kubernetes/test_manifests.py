import pytest

from roost.backends.kubernetes.manifests import merged

A, B = {"name": "a", "size": 1}, {"name": "b", "size": 2}


@pytest.mark.parametrize(
    ("base", "patch", "result"),
    [
        ({"x": {"y": 1, "z": 2}}, {"x": {"y": None, "w": 3}}, {"x": {"z": 2, "w": 3}}),
        ({"x": 1}, {"x": {"y": None, "z": 2}}, {"x": {"z": 2}}),
        ({"x": ["one"]}, {"x": ["two"]}, {"x": ["two"]}),
        ({"x": [A, B]}, {"x": [{"name": "b", "more": 3}]}, {"x": [A, B | {"more": 3}]}),
        ({"x": [A]}, {"x": [B]}, {"x": [A, B]}),
    ],
)
def test_a_patch_is_a_merge_patch_that_merges_named_items(base, patch, result):
    assert merged(base, patch) == result
