"""Times several sides in turns, so that all see the same clocks and the same temperature."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from .report import Time


@dataclass(frozen=True)
class Side:
    name: str
    call: Callable[[], object]


class Clock(Protocol):
    def __call__(self, call: Callable[[], object], runs: int, cold: bool) -> list[float]:
        """The milliseconds of each call."""


def interleave(sides: Sequence[Side], clock: Clock, rounds: int, runs: int) -> list[Time]:
    """Each round starts with another side. One more comes first, to warm up, and does not count."""
    taken: dict[tuple[str, bool], list[list[float]]] = {}
    for number in range(rounds + 1):
        first = number % len(sides)
        for cold in (False, True):
            for side in (*sides[first:], *sides[:first]):
                taken.setdefault((side.name, cold), []).append(clock(side.call, runs, cold))

    def median(name: str, cold: bool) -> float:
        return statistics.median(ms for each in taken[name, cold][1:] for ms in each)

    times = []
    for side in sides:
        warm, medians = (
            median(side.name, False),
            [*map(statistics.median, taken[side.name, False][1:])],
        )
        spread = (max(medians) - min(medians)) / warm
        times.append(Time(side.name, warm, median(side.name, True), spread))
    return times
