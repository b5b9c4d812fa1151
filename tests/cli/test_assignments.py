import pytest
from typer import BadParameter

from roost.cli.assignments import as_assignments, as_patch, without_nulls


@pytest.mark.parametrize(
    ("assignment", "patch"),
    [
        ("name=2024", {"name": "2024"}),
        ("name=null", {"name": None}),
        ("labels.team=a=b", {"labels": {"team": "a=b"}}),
        ("labels.app.example/tier=1.10", {"labels": {"app.example/tier": "1.10"}}),
        ('labels.word="null"', {"labels": {"word": "null"}}),
        ('labels={"a": "b"}', {"labels": {"a": "b"}}),
        ("settings.env.PORT=8080", {"settings": {"env": {"PORT": "8080"}}}),
        ("env.DEBUG=true", {"settings": {"env": {"DEBUG": "true"}}}),
        ('env.CONFIG={"a": 1}', {"settings": {"env": {"CONFIG": '{"a": 1}'}}}),
        ("env.EMPTY=", {"settings": {"env": {"EMPTY": ""}}}),
        ("env.GONE=null", {"settings": {"env": {"GONE": None}}}),
        ("protect_git=false", {"settings": {"protect_git": False}}),
        ("backend=host", {"settings": {"backend": "host"}}),
        ("newer.limit=[1, 2]", {"settings": {"newer": {"limit": [1, 2]}}}),
    ],
)
def test_the_field_decides_what_a_key_and_a_value_mean(assignment, patch):
    assert as_patch([assignment]) == patch


@pytest.mark.parametrize("assignments", [["labels.a"], ["=1"], ["labels..a=1"], ["env=null", "env.A=1"]])
def test_a_malformed_assignment_is_refused(assignments):
    with pytest.raises(BadParameter):
        as_patch(assignments)


@pytest.mark.parametrize(
    ("assignment", "advice"),
    [
        ("limits.memory=100", "did you mean 'memory_mb'"),
        ("netwrok.mode=none", "did you mean 'network'"),
        ("readonly=src", "did you mean 'read_only'"),
        ("network=none", "keys network.mode, network.allow"),
        ("limits=4", "keys limits.cpus"),
    ],
)
def test_a_near_miss_is_told_the_right_key(assignment, advice):
    with pytest.raises(BadParameter, match=advice):
        as_patch([assignment])


def test_what_show_prints_can_be_set_again():
    document = {"name": "a", "labels": {"x.y": "1"}, "settings": {"env": {"A": "true"}, "protect_git": False}}
    assert as_patch(f"{key}={value}" for key, value in as_assignments(document)) == document


def test_a_removal_from_nothing_is_nothing():
    assert without_nulls(as_patch(["labels.a=null", "labels.b=1"])) == {"labels": {"b": "1"}}


@pytest.mark.parametrize(
    ("text", "value"), [("all", "all"), ("a, 2", ["a", "2"]), ('["a,b"]', ["a,b"]), ("", []), ("null", None)]
)
def test_a_list_of_names_may_be_given_with_commas(text, value):
    assert as_patch([f"extensions.skills={text}"]) == {"settings": {"extensions": {"skills": value}}}
