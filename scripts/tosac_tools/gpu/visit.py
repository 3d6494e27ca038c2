"""What the parts of gpu-check share: the options, and bundles that are compiled ahead."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ..cases import Case, find_cases
from ..program import TosacError, tosac
from ..tools import in_ci
from .instructions import Needs, require
from .pieces import Piece
from .report import Outcome, Report

HOPPER = ("--arch", "sm_90a")
# The same GPU, with only the instructions that others have too.
PORTABLE = ("--arch", "sm_90")
NEEDS_GPU = "a rehearsal has no GPU"


@dataclass(frozen=True)
class Options:
    device: str
    folders: Sequence[Path]
    report: Path
    parts: Sequence[str]
    # Only cases and workloads with this in their names.
    match: str = ""
    # Empty if none was chosen.
    precisions: Sequence[str] = ()
    tune: bool = False
    full_size: bool = False
    minutes: float = 8
    target: str = "ptx"
    # Unless it is left to tosac.
    arch: str | None = None

    @property
    def rehearsal(self) -> bool:
        return self.device == "sim"

    @property
    def small(self) -> bool:
        return self.rehearsal and not self.full_size


@dataclass(frozen=True)
class Subject:
    """A case, how to compile it, and the instructions that it is there for."""

    name: str
    case: Case
    flags: tuple[str, ...] = ()
    needs: Needs = field(default_factory=dict)
    # What writes its files, if they are not there yet.
    makers: Sequence[Piece] = ()
    # For a run of it, in which the driver compiles its PTX.
    seconds: float = 45


@dataclass(frozen=True)
class Build:
    piece: Piece
    bundle: Path


class Visit:
    def __init__(self, options: Options, report: Report, scratch: Path) -> None:
        self.options, self.report, self.scratch = options, report, scratch
        # By folder, so that parts share them.
        self.makers: dict[Path, Piece] = {}
        self._builds: dict[tuple[Case, tuple[str, ...]], Build] = {}
        self._numbers = itertools.count()

    def new_path(self, stem: str) -> Path:
        return self.scratch / f"{stem}{next(self._numbers)}"

    def wants(self, name: str) -> bool:
        return self.options.match in name

    @property
    def is_hopper(self) -> bool:
        return self.report.setting.get("arch") == HOPPER[1]

    @property
    def has_hopper(self) -> bool:
        return self.options.rehearsal or self.is_hopper

    @cached_property
    def cases(self) -> list[Subject]:
        """One that is in two folders comes once."""
        found = find_cases(*self.options.folders)
        distinct = {
            (case.name, *(path.read_bytes() for path in (case.model, *case.inputs))): case
            for case in found
        }
        return [Subject(case.name, case) for case in distinct.values()]

    def skip(self, part: str, why: str) -> list[Piece]:
        self.report.add(part, Outcome(part, "skipped", why))
        return []

    def lacks(self, part: str, why: str) -> list[Piece]:
        """Skips it for want of a tool, or in CI fails it."""
        self.report.add(part, Outcome(part, "failed" if in_ci() else "skipped", why))
        return []

    def full_flags(self, flags: Sequence[str]) -> tuple[str, ...]:
        """With the target and architecture that `tosac run` picks, so compiling needs no GPU."""
        usual = {"--target": self.options.target, "--arch": self.report.setting.get("arch")}
        added = [(flag, value) for flag, value in usual.items() if value and flag not in flags]
        return (*flags, *itertools.chain(*added))

    def build(self, part: str, subject: Subject) -> Build:
        """It has an outcome only if it goes wrong, under the first part that asks for it."""
        flags = self.full_flags(subject.flags)
        if known := self._builds.get((subject.case, flags)):
            return known
        bundle = self.new_path("bundle")

        def work() -> Iterator[Outcome]:
            try:
                tosac("compile", subject.case.model, *flags, "-o", bundle)
            except TosacError as error:
                # A program that is there for an instruction has to compile.
                if subject.needs or not error.unsupported:
                    raise
                yield Outcome(subject.name, "unsupported", error.message)
            else:
                require(bundle, subject.needs)

        piece = Piece(part, subject.name, work, "unused", 120, subject.makers)
        self._builds[subject.case, flags] = Build(piece, bundle)
        return self._builds[subject.case, flags]
