from collections import Counter

import pytest

from roost.cluster.controller import choose
from roost.cluster.members import Member
from roost.schema.settings import Settings
from roost.schema.workers import Offer
from roost.workspaces.leases import Lease

GPU = "vendor.test/gpu=0"


def member(name, sandboxes, *, backends=(), devices=(), room=10, steward=False):
    offer = Offer(
        version="1",
        default_backend="bubblewrap",
        backends=["bubblewrap", *backends],
        devices=devices,
        max_active=room,
    )
    return Member(name, name, "http://127.0.0.1:1", "ready", offer, sandboxes, steward)


READY = [
    member("small", 2),
    member("large", 10, room=100),
    member("docker", 8, backends=["docker"], steward=True),
    member("gpu", 9, devices=[GPU]),
]


@pytest.mark.parametrize(
    ("settings", "lies_at", "coming", "expected"),
    [
        ({}, None, {}, "large"),
        ({}, None, {"large": 11}, "small"),
        ({}, "gpu", {}, "gpu"),
        ({}, "a worker that is gone", {}, "large"),
        ({"backend": "docker"}, "small", {}, "docker"),
        ({"devices": [GPU]}, "small", {}, "gpu"),
        ({"computers": ["laptop"]}, "small", {}, "docker"),
        ({"backend": "nsjail"}, "small", {}, "small"),
    ],
)
def test_what_it_needs_comes_first_then_where_its_copy_lies_then_load(settings, lies_at, coming, expected):
    assert choose(READY, Lease("w", lies_at, None, 1), Settings(**settings), Counter(coming)).id == expected
