"""Estimated speeds over Triton's, and those of dynamic sizes over fixed ones."""

from collections.abc import Sequence
from statistics import geometric_mean

from ..markdown import aligned
from .measuring import Row
from .workloads import Workload


def speeds(rows: Sequence[Row], workloads: Sequence[Workload]) -> dict[str, dict[str, float]]:
    """For each comparison, each workload's ratio. Above 1, tosac or a dynamic size is faster."""
    time = {(it.workload, it.compiler, it.arch): it.estimate.microseconds for it in rows}
    found: dict[str, dict[str, float]] = {}
    for (name, compiler, arch), own in time.items():
        twin = next(it.fixed for it in workloads if it.name == name)
        others = {
            "Triton": (name, "triton", "sm_80" if arch == "sm_80" else "sm_90a"),
            "fixed": (twin, compiler, arch),
        }
        for against, other in others.items():
            if compiler == "tosac" and other in time:
                found.setdefault(f"{arch} over {against}", {})[name] = time[other] / own
    return dict(sorted(found.items()))


def summary(rows: Sequence[Row], workloads: Sequence[Workload]) -> str:
    columns = speeds(rows, workloads)
    lines = [
        [name, *(f"{it[name]:.2f}" if name in it else "" for it in columns.values())]
        for name in dict.fromkeys(row.workload for row in rows)
    ]
    for name, combine in (("geometric mean", geometric_mean), ("least", min)):
        lines.append([name, *(f"{combine(it.values()):.2f}" for it in columns.values())])
    return aligned(["estimated speed", *columns], lines, names=1)
