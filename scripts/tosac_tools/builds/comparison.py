"""Both builds on one program, and the rules by which the new one fails."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from .figures import Build, Figures
from .subjects import PARTS, Opened, Subject

ESTIMATE_LIMIT = 1.05
CPU_TIME_LIMIT = 1.1

T = TypeVar("T")


@dataclass(frozen=True)
class Pair(Generic[T]):
    old: T
    new: T


@dataclass(frozen=True)
class Comparison:
    part: str
    name: str
    # By architecture. A string says why there are no figures.
    figures: dict[str, Pair[Figures | str]]
    # For the first architecture, if it was timed.
    cpu_seconds: Pair[float] | None


def compare(
    subject: Subject, builds: Pair[Build], architectures: Sequence[str], runs: int
) -> Comparison:
    with tempfile.TemporaryDirectory() as scratch:
        opened = Opened(subject, Path(scratch))
        figures = {
            arch: Pair(builds.old.figures(opened, arch), builds.new.figures(opened, arch))
            for arch in architectures
        }
        first, seconds = figures[architectures[0]], None
        if runs and isinstance(first.old, Figures) and isinstance(first.new, Figures):
            seconds = time_in_turns(opened, builds, architectures[0], runs)
    return Comparison(subject.part, subject.name, figures, seconds)


def time_in_turns(opened: Opened, builds: Pair[Build], arch: str, runs: int) -> Pair[float]:
    """The best of each. Times are never kept: they compare only under the same load."""

    def once(build: Build) -> float:
        with tempfile.TemporaryDirectory() as folder:
            return build.compile(opened.source.model, arch, Path(folder, "bundle"))

    turns = [Pair(once(builds.old), once(builds.new)) for _ in range(runs)]
    return Pair(min(turn.old for turn in turns), min(turn.new for turn in turns))


def cpu_totals(comparisons: Sequence[Comparison]) -> dict[str, Pair[float]]:
    """Of each part that was timed."""
    totals = {}
    for part in PARTS:
        if times := [it.cpu_seconds for it in comparisons if it.part == part and it.cpu_seconds]:
            totals[part] = Pair(sum(it.old for it in times), sum(it.new for it in times))
    return totals


def faults(figures: Pair[Figures | str]) -> Iterator[str]:
    old, new = figures.old, figures.new
    if isinstance(new, str):
        yield new
        return
    if new.spills:
        before = f", before {old.spills}" if isinstance(old, Figures) else ""
        yield f"spills, in {new.spills} instructions{before}"
    if isinstance(old, Figures) and old.estimated_us and new.estimated_us:
        ratio = new.estimated_us / old.estimated_us
        if ratio > ESTIMATE_LIMIT:
            yield f"the estimate is {ratio:.3f} times the old one, over {ESTIMATE_LIMIT}"


def failures(comparisons: Sequence[Comparison]) -> list[str]:
    found = [
        f"{it.name}, {arch}: {fault}"
        for it in comparisons
        for arch, figures in it.figures.items()
        for fault in faults(figures)
    ]
    for part, seconds in cpu_totals(comparisons).items():
        if (ratio := seconds.new / seconds.old) > CPU_TIME_LIMIT:
            found.append(
                f"{part}: compiling takes {ratio:.2f} times as long, over {CPU_TIME_LIMIT}"
            )
    return found
