"""Measures the parts of a run."""

import os
import platform
import re
import sys
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from .. import workloads
from ..cases import Case
from ..exports import exported
from . import kernels, long_programs
from .compilers import with_iree, with_tosac
from .results import Comparison, Growth, Quality, Results, comparisons
from .tables import origin

PARTS = ("models", "resnet18", "minilm_l6", "distilgpt2", "attention", "scaling", "kernels")
OPERATIONS = (2_000, 20_000)


def machine() -> str:
    processor = platform.machine()
    with suppress(OSError):
        if match := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            processor = match[1]
    return f"{processor}, {os.cpu_count()} cores"


def checksum(file: Path) -> int:
    value = 0
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            value = zlib.crc32(block, value)
    return value


def progress(words: str) -> None:
    print(words, file=sys.stderr, flush=True)


@contextmanager
def as_file(text: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.mlir")
        model.write_text(text)
        yield model


@dataclass(frozen=True)
class Bench:
    results: Results
    earlier: Results | None

    def compare(self, name: str, model: Path) -> Comparison:
        """IREE's earlier figures stand only for the same text."""
        runs, text = self.results["runs"], checksum(model)
        progress(f"{name}: tosac")
        ours = with_tosac(model, runs)
        if self.earlier:
            for old in comparisons(self.earlier):
                if (old["name"], old["checksum"]) == (name, text):
                    source = old["iree_reused_from"] or origin(self.earlier)
                    return {**old, "tosac": ours, "iree_reused_from": source}
        progress(f"{name}: IREE" + (", since the earlier run lacks it" if self.earlier else ""))
        theirs = with_iree(model, runs)
        return Comparison(name=name, checksum=text, tosac=ours, iree=theirs, iree_reused_from=None)

    def grow(self, name: str, texts: Sequence[str]) -> Growth:
        figures = []
        for operations, text in zip(OPERATIONS, texts, strict=True):
            progress(f"{name}: {operations:,} operations")
            with as_file(text) as model:
                figures.append(with_tosac(model, self.results["runs"]))
        return Growth(name=name, operations=OPERATIONS, small=figures[0], large=figures[1])

    def measure(self, part: str, cases: Sequence[Case]) -> None:
        results = self.results
        if part == "models":
            results["models"] = [self.compare(case.name, case.model) for case in cases]
        elif part == "attention":
            with as_file(workloads.attention(16, 1024, 64, "f32")) as model:
                results["attention"] = [self.compare("attention, 16x1024x64", model)]
        elif part == "scaling":
            results["scaling"] = [
                self.grow(write.__name__, list(map(write, OPERATIONS)))
                for write in (long_programs.chain, long_programs.diamonds)
            ]
        elif part == "kernels":
            results["kernels"] = []
            for name, text in kernels.PROGRAMS.items():
                progress(f"{name}: sim and ptxas")
                results["kernels"].append(Quality(name=name, counts=kernels.count(text)))
        else:
            model = exported(part) / "model.mlir"
            results.setdefault("pretrained", []).append(self.compare(part, model))
