"""Draws compile times and launches beside IREE's, as an SVG that needs no other file."""

import statistics
from dataclasses import dataclass
from html import escape

from .goals import TITLES
from .results import Results, both
from .tables import origin, reuse_notes

WIDTH, MARGIN = 720, 16
TIME_LEFT, LAUNCHES_LEFT, LONGEST_BAR = 150, 440, 210
TOP, ROW, BAR, NOTE = 62, 40, 14, 15
COLOURS = {"tosac": "#1f6fb2", "IREE at its default level": "#a9b0b8"}


@dataclass(frozen=True)
class Group:
    """The figures are tosac's, then IREE's."""

    label: str
    seconds: list[float]
    launches: list[float]


def groups(results: Results) -> list[Group]:
    found = []
    if pairs := list(filter(None, map(both, results.get("models", [])))):
        sides = list(zip(*pairs, strict=True))
        seconds = [statistics.geometric_mean(c["cpu_seconds"] for c in side) for side in sides]
        launches = [sum(c["launches"] for c in side) for side in sides]
        found.append(Group(f"{len(pairs)} small models*", seconds, launches))
    for program in (*results.get("pretrained", []), *results.get("attention", [])):
        if pair := both(program):
            label = TITLES.get(program["name"], "attention")
            found.append(
                Group(label, [c["cpu_seconds"] for c in pair], [c["launches"] for c in pair])
            )
    return found


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{style}>{escape(words)}</text>'


def bar(x: float, y: float, length: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{length:.1f}" height="{BAR}" fill="{colour}"/>'


def panel(left: int, title: str, rows: list[list[float]], digits: int) -> list[str]:
    scale = LONGEST_BAR / max(1e-9, *map(max, rows))
    shapes = [text(left, TOP - 12, title, ' font-weight="bold"')]
    for row, values in enumerate(rows):
        for side, (value, colour) in enumerate(zip(values, COLOURS.values(), strict=True)):
            y = TOP + row * ROW + side * (BAR + 1)
            shapes.append(bar(left, y, value * scale, colour))
            shapes.append(text(left + value * scale + 5, y + BAR - 3, f"{value:.{digits}f}"))
    return shapes


def svg(results: Results) -> str | None:
    """None if no program went through both compilers."""
    rows = groups(results)
    if not rows:
        return None
    shapes = []
    for i, (name, colour) in enumerate(COLOURS.items()):
        shapes += [bar(MARGIN + 70 * i, 12, BAR, colour), text(MARGIN + 70 * i + 19, 23, name)]
    shapes += [text(MARGIN, TOP + i * ROW + BAR + 4, row.label) for i, row in enumerate(rows)]
    shapes += panel(TIME_LEFT, "CPU seconds to compile for sm_80", [r.seconds for r in rows], 2)
    shapes += panel(LAUNCHES_LEFT, "Launches", [r.launches for r in rows], 0)
    notes = [f"Less is better. Measured {origin(results)}.", *reuse_notes(results)]
    if rows[0].label.endswith("*"):
        notes.insert(0, "* The geometric mean of their times, and the sum of their launches.")
    bottom = TOP + len(rows) * ROW + 8
    small = ' font-size="10" fill="#57606a"'
    shapes += [text(MARGIN, bottom + i * NOTE, note, small) for i, note in enumerate(notes)]
    height = bottom + len(notes) * NOTE
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}"'
            f' width="{WIDTH}" font-family="sans-serif" font-size="12" fill="#1f2328" role="img">',
            "<title>Compile time and launches of tosac and IREE</title>",
            # Its own background keeps it legible on a dark page.
            f'<rect width="{WIDTH}" height="{height}" rx="6" fill="#fff"/>',
            *shapes,
            "</svg>\n",
        ]
    )
