"""Samples, summed up as a table."""

import math
import os
import platform
from dataclasses import dataclass
from statistics import median

import psutil


@dataclass(frozen=True)
class Row:
    name: str
    unit: str
    samples: list[float]
    floor: list[float] | None
    target: str
    met: bool
    more_is_better: bool = False

    def cells(self) -> list[str]:
        beside = ["", "", ""]
        if self.floor:
            beside = [*self._summary(self.floor), f"{ratio(self.samples, self.floor):.2f}x"]
        return [
            self.name,
            *self._summary(self.samples),
            *beside,
            self.target,
            "" if self.target == "none" else "yes" if self.met else "**no**",
        ]

    def _summary(self, samples: list[float]) -> list[str]:
        best_first = sorted(samples, reverse=self.more_is_better)
        p95 = best_first[math.ceil(0.95 * len(samples)) - 1]
        shown = [f"{value:.{1 if value < 100 else 0}f} {self.unit}" for value in (median(samples), p95)]
        return shown if len(samples) > 1 else [shown[0], ""]


def ratio(samples: list[float], floor: list[float]) -> float:
    return median(samples) / median(floor)


def latency(name: str, samples: list[float], floor: list[float], *, within: float) -> Row:
    return Row(name, "ms", samples, floor, f"within {within}x", met=ratio(samples, floor) <= within)


def table(rows: list[Row]) -> str:
    head = ["Benchmark", "Median", "p95", "Floor median", "Floor p95", "Ratio", "Target", "Met"]
    alignment = ["---", *["--:"] * 5, "---", "---"]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, alignment, *map(Row.cells, rows)))


def machine() -> str:
    return (
        f"{psutil.cpu_count()} {platform.machine()} CPUs, {psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"Linux {platform.release()}, Python {platform.python_version()}, "
        f"as {'an ordinary user' if os.geteuid() else 'root'}."
    )
