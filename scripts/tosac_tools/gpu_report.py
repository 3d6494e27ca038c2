"""What gpu-check finds, as JSON and as tables. Needs only the standard library."""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from .markdown import table

# The cases' further runs come last, so that they cannot take the timed parts' time.
PARTS = (
    "cases",
    "python",
    "bandwidth",
    "matmul",
    "convolution",
    "attention",
    "models",
    "hopper",
    "source",
)
PRECISIONS = ("full", "tf32", "half")


@dataclass(frozen=True)
class Outcome:
    """Of a case, or of one way to run a workload. Only right results on a GPU have a time."""

    name: str
    status: Literal["passed", "failed", "unsupported"]
    detail: str | None = None
    ms: float | None = None
    tuning: Any = None

    def __str__(self) -> str:
        detail = f"{self.ms:.4f} ms" if self.ms else " ".join((self.detail or "").split())[:200]
        return f"{self.name:<32} {self.status:<12}{detail}".rstrip()


@dataclass(frozen=True)
class Goal:
    """A share of a peer's speed."""

    peer: str
    share: float


@dataclass
class Comparison:
    name: str
    goal: Goal
    # How many units of work a call does, and the unit of that for each second.
    work: tuple[float, str] | None
    # The first is tosac's default, by which the goal is judged.
    tosac: list[Outcome] = field(default_factory=list)
    peers: list[Outcome] = field(default_factory=list)

    def share(self, outcome: Outcome) -> float | None:
        against = next((peer.ms for peer in self.peers if peer.name == self.goal.peer), None)
        return against / outcome.ms if against and outcome.ms else None

    def meets(self, outcome: Outcome) -> bool | None:
        share = self.share(outcome)
        return None if share is None else share >= self.goal.share

    @property
    def met(self) -> bool | None:
        return self.meets(self.tosac[0]) if self.tosac else None

    def cell(self, name: str) -> str:
        outcome = next((each for each in self.tosac + self.peers if each.name == name), None)
        if not outcome or not outcome.ms:
            return outcome.status if outcome else ""
        words = [f"{outcome.ms:.4f} ms"]
        if self.work:
            words.append(f"{self.work[0] / outcome.ms * 1e3:.0f} {self.work[1]}")
        if outcome in self.tosac and (share := self.share(outcome)):
            words.append(f"{share:.1%}")
        return ", ".join(words)

    def as_json(self) -> dict[str, Any]:
        ours = [{**asdict(o), "share": self.share(o), "met": self.meets(o)} for o in self.tosac]
        return {**asdict(self), "tosac": ours, "met": self.met}


def comparison_table(part: str, rows: list[Comparison]) -> str:
    peers = dict.fromkeys(peer.name for row in rows for peer in row.peers)
    ours = dict.fromkeys(outcome.name for row in rows for outcome in row.tosac)
    verdicts = {True: "yes", False: "NO", None: "not measured"}
    cells = [
        [
            row.name,
            *map(row.cell, (*peers, *ours)),
            f"{row.goal.share:.0%} of {row.goal.peer}",
            verdicts[row.met],
        ]
        for row in rows
    ]
    return table([part, *peers, *ours, "goal", "met"], cells)


@dataclass
class Report:
    file: Path
    setting: dict[str, Any]
    cases: dict[str, list[Outcome]] = field(default_factory=dict)
    comparisons: dict[str, list[Comparison]] = field(default_factory=dict)
    # Parts that this machine cannot run, and why.
    skipped: dict[str, str] = field(default_factory=dict)
    finished: bool = False

    def add(self, outcomes: list[Outcome], outcome: Outcome) -> None:
        """Saves at once, since the run may be killed at any time."""
        outcomes.append(outcome)
        print(f"  {outcome}", flush=True)
        self.save()

    def save(self) -> None:
        contents = {
            **self.setting,
            "finished": self.finished,
            "skipped": self.skipped,
            "cases": {part: list(map(asdict, rows)) for part, rows in self.cases.items()},
            "comparisons": {
                part: [row.as_json() for row in rows] for part, rows in self.comparisons.items()
            },
        }
        self.file.parent.mkdir(parents=True, exist_ok=True)
        draft = self.file.with_name(self.file.name + ".draft")
        draft.write_text(json.dumps(contents, indent=2) + "\n")
        draft.replace(self.file)

    def outcomes(self) -> list[tuple[str, Outcome]]:
        """Each with the part or the workload that it belongs to."""
        found = [(part, outcome) for part, rows in self.cases.items() for outcome in rows]
        for rows in self.comparisons.values():
            found += [(row.name, outcome) for row in rows for outcome in row.tosac + row.peers]
        return found

    def failures(self) -> list[str]:
        return [f"{of}: {outcome}" for of, outcome in self.outcomes() if outcome.status == "failed"]

    def markdown(self) -> str:
        counts = Counter(outcome.status for _, outcome in self.outcomes())
        notes = [f"- skipped {part}: {why}" for part, why in self.skipped.items()]
        # Few, so that they cannot push the tables out of a log's end.
        notes += [f"- {' '.join(failure.split())}" for failure in self.failures()[:10]]
        blocks = [
            *(comparison_table(part, rows) for part, rows in self.comparisons.items()),
            "\n".join(notes),
            ", ".join(f"{counts[each]} {each}" for each in ("passed", "failed", "unsupported")),
        ]
        return "\n\n".join(filter(None, blocks))
