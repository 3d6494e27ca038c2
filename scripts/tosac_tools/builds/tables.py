"""The comparison, for people."""

from collections.abc import Sequence

from ..markdown import aligned
from .comparison import Comparison, Pair, cpu_totals
from .figures import Figures
from .subjects import PARTS

HEADER = (
    "arch",
    "launches",
    "workspace",
    "registers",
    "spills",
    "in loops",
    "~us",
    "ratio",
    "CPU s",
)
LEGEND = (
    "A figure that changed is `old -> new`. The workspace is in bytes, and `in loops` counts\n"
    "instructions. `~us` is an estimate for an H100 SXM, not a measurement; `ratio` is its change."
)


def change(old: float | None, new: float | None, form: str = ",") -> str:
    before, after = ("" if it is None else format(it, form) for it in (old, new))
    return after if before == after else f"{before} -> {after}"


def cells(old: Figures, new: Figures) -> list[str]:
    ratio = old.estimated_us and new.estimated_us and new.estimated_us / old.estimated_us
    return [
        change(old.launches, new.launches),
        change(old.workspace_bytes, new.workspace_bytes),
        change(old.registers, new.registers),
        change(old.spills, new.spills),
        change(old.loop_instructions, new.loop_instructions),
        change(old.estimated_us, new.estimated_us, ".1f"),
        f"{ratio:.3f}" if ratio else "",
    ]


def table(part: str, comparisons: Sequence[Comparison]) -> str:
    rows, notes = [], []
    for it in comparisons:
        seconds: Pair[float] | None = it.cpu_seconds
        for arch, figures in it.figures.items():
            if isinstance(figures.new, str):
                notes.append(f"{it.name}, {arch}: none from the new build: {figures.new}")
            elif isinstance(figures.old, str):
                notes.append(f"{it.name}, {arch}: none from the old build: {figures.old}")
            # sm_90a gets a row of its own only where it differs from sm_90.
            elif arch != "sm_90a" or figures != it.figures.get("sm_90"):
                time = change(seconds.old, seconds.new, ".3f") if seconds else ""
                rows.append([it.name, arch, *cells(figures.old, figures.new), time])
            seconds = None
    return "\n".join([aligned([part, *HEADER], rows, names=2), *notes])


def report(comparisons: Sequence[Comparison]) -> str:
    totals, paragraphs = cpu_totals(comparisons), []
    for part in PARTS:
        if own := [it for it in comparisons if it.part == part]:
            time = "not measured"
            if total := totals.get(part):
                time = f"{total.old:.2f} -> {total.new:.2f} s, {total.new / total.old:.2f} times"
            paragraphs.append(f"{table(part, own)}\nCompile CPU time of the {part}: {time}")
    return "\n\n".join([*paragraphs, LEGEND])
