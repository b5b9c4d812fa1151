"""Taking samples so that a machine's moods fall on Roost and on its floor alike."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def interleave(*measures: Callable[[], T], rounds: int, warm_up: int) -> list[list[T]]:
    """The samples of each measure. They take turns at going first."""
    samples = {measure: [] for measure in measures}
    for turn in range(warm_up + rounds):
        first = turn % len(measures)
        for measure in measures[first:] + measures[:first]:
            samples[measure].append(measure())
    return [taken[warm_up:] for taken in samples.values()]


def milliseconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000
