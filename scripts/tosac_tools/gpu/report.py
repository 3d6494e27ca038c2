"""What gpu-check finds, as JSON and as tables. Needs only the standard library."""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

from ..markdown import table

# The most telling come first, since time may run out.
CHECKED = ("kernels", "hopper", "pretrained", "cases", "graphs", "python")
TIMED = ("matmul", "attention", "models", "bandwidth", "convolution")
WITH_TOOLS = ("sanitizer", "host", "ncu", "vulkan", "source")
# These take a visit of their own.
LONG = ("decoding",)
PARTS = (*CHECKED, *TIMED, *WITH_TOOLS, *LONG)
# Those that HIP and Metal have.
WITH_NUMPY = ("kernels", "cases", "matmul", "attention", "bandwidth")
PRECISIONS = ("full", "tf32", "half")
Status: TypeAlias = Literal["passed", "failed", "unsupported", "skipped"]
STATUSES: tuple[Status, ...] = get_args(Status)
# How many units of work a call does, and the unit of that for each second.
Work: TypeAlias = tuple[float, str]
# Of a kernel's profile, as ncu names them, with a heading and a divisor for each.
SHOWN_METRICS = {
    "Duration": ("us", 1000),
    "Compute (SM) Throughput": ("SM %", 1),
    "DRAM Throughput": ("DRAM %", 1),
    "L2 Cache Throughput": ("L2 %", 1),
    "Achieved Occupancy": ("occupancy %", 1),
    "Registers Per Thread": ("registers", 1),
}


@dataclass(frozen=True)
class Outcome:
    name: str
    status: Status
    detail: str | None = None
    # Of the visit's time.
    seconds: float | None = None

    def __str__(self) -> str:
        detail = " ".join((self.detail or "").split())[:200]
        return f"{self.name:<48} {self.status:<12}{detail}".rstrip()


@dataclass(frozen=True)
class Goal:
    """A share of a peer's speed."""

    peer: str
    share: float


@dataclass(frozen=True)
class Time:
    """Of one way to run a workload. Only right results on a GPU have figures."""

    name: str
    ms: float | None = None
    cold_ms: float | None = None
    # From the fastest round to the slowest, as a share of `ms`. A smaller difference is noise.
    spread: float | None = None
    tuning: Any = None


@dataclass
class Comparison:
    name: str
    # None where there is no peer.
    goal: Goal | None
    work: Work | None
    # The first is tosac's default, by which the goal is judged.
    tosac: list[Time]
    peers: list[Time]

    def share(self, time: Time, cold: bool = False) -> float | None:
        named = (each for each in self.peers if self.goal and each.name == self.goal.peer)
        peer = next(named, Time(""))
        theirs, ours = (peer.cold_ms, time.cold_ms) if cold else (peer.ms, time.ms)
        return theirs / ours if theirs and ours else None

    def meets(self, time: Time) -> bool | None:
        share = self.share(time)
        return None if share is None or not self.goal else share >= self.goal.share

    @property
    def met(self) -> bool | None:
        return self.meets(self.tosac[0])

    def cell(self, name: str) -> str:
        time = next((each for each in self.tosac + self.peers if each.name == name), None)
        if not time or not time.ms:
            return "not timed" if time else ""
        warm, cold = [f"{time.ms:.4f} ms"], [f"cold {time.cold_ms or 0:.4f} ms"]
        if self.work:
            rate = self.work[0] / time.ms * 1e3
            warm.append(f"{rate:.{0 if rate >= 100 else 2}f} {self.work[1]}")
        for words, share in ((warm, self.share(time)), (cold, self.share(time, cold=True))):
            if share and time in self.tosac:
                words.append(f"{share:.1%}")
        return "; ".join(map(", ".join, [warm, cold] if time.cold_ms else [warm]))

    def as_json(self) -> dict[str, Any]:
        ours = [
            {
                **asdict(time),
                "share": self.share(time),
                "cold_share": self.share(time, cold=True),
                "met": self.meets(time),
            }
            for time in self.tosac
        ]
        return {**asdict(self), "tosac": ours, "met": self.met}


@dataclass(frozen=True)
class Profile:
    """One launch of a kernel under ncu."""

    workload: str
    kernel: str
    schedule: str
    # Of the workload's time, with the kernel's other launches.
    share: float
    # By section and name, in ncu's base units.
    metrics: dict[str, dict[str, str]]
    advice: list[str]

    def cells(self) -> list[str]:
        named = {name: value for each in self.metrics.values() for name, value in each.items()}
        cells = [self.workload, self.kernel, f"{self.share:.0%}"]
        for name, (_, divisor) in SHOWN_METRICS.items():
            try:
                cells.append(f"{float(named[name]) / divisor:.0f}")
            except (KeyError, ValueError):
                cells.append("")
        return cells


# A dictionary says something about the machine.
Finding: TypeAlias = Outcome | Comparison | Profile | dict[str, Any]


def comparison_table(part: str, rows: list[Comparison]) -> str:
    peers = dict.fromkeys(peer.name for row in rows for peer in row.peers)
    ours = dict.fromkeys(time.name for row in rows for time in row.tosac)
    verdicts = {True: "yes", False: "NO", None: "not measured"}
    cells = []
    for row in rows:
        cells.append([row.name, *map(row.cell, (*peers, *ours))])
        if row.goal:
            spreads = [time.spread for time in row.tosac + row.peers if time.spread is not None]
            spread = f"{max(spreads):.0%}" if spreads else ""
            cells[-1] += [spread, f"{row.goal.share:.0%} of {row.goal.peer}", verdicts[row.met]]
    judged = ["spread", "goal", "met"] if rows[0].goal else []
    return table([part, *peers, *ours, *judged], cells)


@dataclass
class Report:
    file: Path
    setting: dict[str, Any]
    cases: dict[str, list[Outcome]] = field(default_factory=dict)
    comparisons: dict[str, list[Comparison]] = field(default_factory=dict)
    profiles: list[Profile] = field(default_factory=list)
    finished: bool = False

    def add(self, part: str, finding: Finding) -> None:
        """Saves at once, since the run may be killed at any time."""
        if isinstance(finding, Outcome):
            self.cases.setdefault(part, []).append(finding)
            print(f"{part:<12}{finding}", flush=True)
        elif isinstance(finding, Comparison):
            # A row comes again when it has another column.
            rows = [row for row in self.comparisons.get(part, []) if row.name != finding.name]
            self.comparisons[part] = [*rows, finding]
            print(f"{part:<12}{finding.name:<48} {finding.cell(finding.tosac[0].name)}", flush=True)
        elif isinstance(finding, Profile):
            self.profiles.append(finding)
        else:
            self.setting.update(finding)
        self.save()

    def save(self) -> None:
        contents = {
            **self.setting,
            "finished": self.finished,
            "skipped": self.skipped(),
            "cases": {part: list(map(vars, rows)) for part, rows in self.cases.items()},
            "comparisons": {
                part: [row.as_json() for row in rows] for part, rows in self.comparisons.items()
            },
            "profiles": list(map(vars, self.profiles)),
        }
        self.file.parent.mkdir(parents=True, exist_ok=True)
        draft = self.file.with_name(self.file.name + ".draft")
        draft.write_text(json.dumps(contents, indent=2) + "\n")
        draft.replace(self.file)

    def with_status(self, status: str) -> list[tuple[str, Outcome]]:
        found = ((part, each) for part, rows in self.cases.items() for each in rows)
        return [(part, each) for part, each in found if each.status == status]

    def skipped(self) -> dict[str, str | None]:
        """What this machine cannot run, and why."""
        return {
            part if each.name == part else f"{part}: {each.name}": each.detail
            for part, each in self.with_status("skipped")
        }

    def failures(self) -> list[str]:
        return [f"{part}: {outcome}" for part, outcome in self.with_status("failed")]

    def markdown(self) -> str:
        blocks = [comparison_table(part, rows) for part, rows in self.comparisons.items()]
        if self.profiles:
            header = ["ncu", "kernel", "of its time", *(each for each, _ in SHOWN_METRICS.values())]
            blocks.append(table(header, [each.cells() for each in self.profiles]))
        counts = {part: Counter(each.status for each in rows) for part, rows in self.cases.items()}
        cells = [
            [part, *(str(counts[part][each]) for each in STATUSES)]
            for part in ("machine", *PARTS)
            if part in counts
        ]
        blocks.append(table(["part", *STATUSES], cells))
        # Few, so that they cannot push the tables out of a log's end.
        notes = [f"skipped {what}: {why}" for what, why in self.skipped().items()][:8]
        notes += self.failures()[:10]
        blocks.append("\n".join(f"- {' '.join(note.split())[:260]}" for note in notes))
        blocks.append(", ".join(f"{len(self.with_status(each))} {each}" for each in STATUSES))
        return "\n\n".join(filter(None, blocks))
