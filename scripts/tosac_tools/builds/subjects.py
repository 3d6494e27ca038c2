"""The programs that both builds compile."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ..cases import Case, find_cases
from ..manifest import Shapes
from ..sass.workloads import Workload, workloads
from ..tools import case_folders

PARTS = ("models", "workloads")


@dataclass(frozen=True)
class Source:
    model: Path
    shapes: Shapes


@dataclass(frozen=True)
class Subject:
    part: str
    origin: Case | Workload
    # Stands for its text and sizes. A workload's follow from its name and the code that writes it.
    key: str

    @property
    def name(self) -> str:
        return self.origin.name


@dataclass
class Opened:
    """A subject whose text, which may be large, is written into `scratch` only if it is needed."""

    subject: Subject
    scratch: Path

    @cached_property
    def source(self) -> Source:
        origin = self.subject.origin
        if isinstance(origin, Case):
            return Source(origin.model, input_shapes(origin))
        model = self.scratch / "model.mlir"
        return Source(model, origin.write(model))


def digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def input_shapes(case: Case) -> Shapes:
    return [np.load(file, mmap_mode="r").shape for file in case.inputs]


def subjects(parts: Sequence[str]) -> Iterator[Subject]:
    if "models" in parts:
        # A model that is in two folders counts once.
        cases = find_cases(*case_folders())
        keyed = {f"{it.name} {digest(it.model)} {input_shapes(it)}": it for it in cases}
        yield from (Subject("models", case, key) for key, case in keyed.items())
    if "workloads" in parts:
        yield from (Subject("workloads", it, it.name) for it in workloads())
