"""Prints the verdicts, and records them so that a run can resume."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from ..tools import tosac_path
from .judge import GOOD, Machine, Status, Verdict
from .suite import Selection

NAME_WIDTH = 22


def row(name: str, cells: Sequence[object]) -> str:
    """A line of a Markdown table."""
    padded = (f"{cell:>{len(status)}}" for cell, status in zip(cells, Status, strict=True))
    return f"| {name:<{NAME_WIDTH}} | {' | '.join(padded)} |"


def heading() -> str:
    rules = ["-" * (len(status) - 1) + ":" for status in Status]
    return row("operation", list(Status)) + "\n" + row("-" * NAME_WIDTH, rules)


def counts(name: str, verdicts: Sequence[Verdict]) -> str:
    tally = Counter(verdict.status for verdict in verdicts)
    return row(name, [tally[status] for status in Status])


def exceptions(verdicts: Sequence[Verdict]) -> list[str]:
    """A line for each case that did not pass."""
    return [
        f"{verdict.status}: {verdict.case}: {' '.join(verdict.detail.split())[:300]}"
        for verdict in verdicts
        if verdict.status not in GOOD
    ]


class Record:
    """The verdicts of one build of tosac under one set of options, a file for each operation."""

    def __init__(self, results: Path, machine: Machine, selection: Selection) -> None:
        with tosac_path().open("rb") as program:
            digest = hashlib.file_digest(program, "sha256")
        digest.update(json.dumps([asdict(machine), asdict(selection)]).encode())
        self.folder = results / digest.hexdigest()[:16]

    def load(self, operation: str) -> list[Verdict] | None:
        """All of its verdicts, if it was finished."""
        return read(self.folder / f"{operation}.json")

    def load_begun(self, operation: str) -> list[Verdict]:
        return read(self.folder / f"{operation}.begun") or []

    def save(self, operation: str, verdicts: Sequence[Verdict], finished: bool) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = self.folder / f"{operation}.draft"
        draft.write_text(json.dumps([asdict(verdict) for verdict in verdicts]) + "\n")
        draft.replace(draft.with_suffix(".json" if finished else ".begun"))


def read(file: Path) -> list[Verdict] | None:
    if not file.exists():
        return None
    entries = json.loads(file.read_text())
    return [Verdict(e["case"], Status(e["status"]), e["detail"]) for e in entries]
