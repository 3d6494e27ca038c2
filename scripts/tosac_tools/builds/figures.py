"""What one build makes of one program. Figures are kept, under all that they depend on."""

import hashlib
import json
import tempfile
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import Path

from ..bench.usage import CommandError, usage_of
from ..manifest import Call, read_call
from ..sass.assembler import Assembly, assemble, ptxas_version
from ..sass.measuring import launches_of, measure
from ..sass.workloads import Workload
from ..tools import PtxasError
from .subjects import Opened, digest

PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class Figures:
    """Of the kernels that a call at the program's sizes can launch."""

    launches: int
    workspace_bytes: int
    # The most of any kernel.
    registers: int
    # Loads and stores of local memory.
    spills: int
    # In one round of each innermost loop that touches global memory or waits for TMA.
    loop_instructions: int
    # For a workload on Hopper.
    estimated_us: float | None
    schedules: list[str]
    # The files of their SASS, in the kept folder `sass`.
    listings: list[str]


def figures_of(call: Call, workload: Workload | None, arch: str, folder: Path) -> Figures:
    """`folder` keeps the SASS."""
    kernels: list[Assembly] = []
    for file, ptx in sorted(call.code.items()):
        entries = [site.kernel["name"] for site in call.sites if site.kernel["file"] == file]
        kernels += assemble(ptx, entries, arch, folder).values()
    guess = workload and measure(workload, "tosac", arch, launches_of(call), folder).estimate
    return Figures(
        launches=call.launches,
        workspace_bytes=call.workspace_bytes,
        registers=max((it.registers for it in kernels), default=0),
        spills=sum(it.spills for it in kernels),
        loop_instructions=sum(
            len(code) for it in kernels for code in it.function.rounds().values()
        ),
        estimated_us=guess.microseconds if guess else None,
        schedules=[site.kernel["schedule"] for site in call.sites],
        listings=sorted({it.listing for it in kernels}),
    )


@cache
def method() -> str:
    """Changes with ptxas, and with the code that writes the workloads and reads their SASS."""
    files = [PACKAGE / "manifest.py", Path(__file__), *sorted(PACKAGE.glob("sass/*.py"))]
    return " ".join([ptxas_version(), *map(digest, files)])


@dataclass
class Build:
    program: Path
    kept: Path

    @cached_property
    def identity(self) -> str:
        return digest(self.program)

    def compile(self, model: Path, arch: str, bundle: Path) -> float:
        """Gives the CPU seconds that it took. Raises CommandError."""
        return usage_of([self.program, "compile", model, "--arch", arch, "-o", bundle]).cpu_seconds

    def figures(self, opened: Opened, arch: str) -> Figures | str:
        """A string says why there are none."""
        key = "\n".join([self.identity, opened.subject.key, arch, method()])
        file = self.kept / "figures" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"
        if file.exists():
            return Figures(**json.loads(file.read_text()))
        origin = opened.subject.origin
        workload = origin if isinstance(origin, Workload) else None
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
            bundle, draft = Path(scratch, "bundle"), Path(scratch, "figures.json")
            try:
                self.compile(opened.source.model, arch, bundle)
                call = read_call(bundle, opened.source.shapes)
                figures = figures_of(call, workload, arch, self.kept / "sass")
            except (CommandError, PtxasError) as error:
                return str(error)
            except (ArithmeticError, LookupError, ValueError, OSError) as error:
                return f"its bundle or SASS is not understood: {error!r}"
            draft.write_text(json.dumps(asdict(figures)))
            draft.replace(file)
        return figures
