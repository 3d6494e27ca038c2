"""The parts that run cases once with `tosac run`, and compare their results."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..cases import Case, difference
from ..program import Array, run_files
from . import probes
from .instructions import MMA_BF16, MMA_F16, MMA_I8, require
from .pieces import CheckError, Piece
from .report import Outcome
from .toolkit import nvrtc_environment
from .visit import Subject, Visit

# The cases whose types take them there with no flag.
ON_TENSOR_CORES = {
    "gpt_block_f16": MMA_F16,
    "linalg_gpt_block_f16": MMA_F16,
    "mlp_bf16": MMA_BF16,
    "tfl_int8_cnn": MMA_I8,
    "tfl_int8_mobilenet": MMA_I8,
}


def compare(got: Sequence[Array], want: Sequence[Array], tolerance: float, when: str = "") -> None:
    """Raises CheckError."""
    if len(got) != len(want):
        raise CheckError(f"{when}gave {len(got)} results, not {len(want)}")
    for i, (result, right) in enumerate(zip(got, want, strict=True)):
        if why := difference(result, right, tolerance):
            raise CheckError(f"{when}result {i} {why}")


def expected(case: Case) -> list[Array]:
    return [np.load(path) for path in case.expected]


def check(
    visit: Visit, part: str, subject: Subject, device: str, environment: Mapping[str, str]
) -> Piece:
    build, case = visit.build(part, subject), subject.case

    def work() -> Iterator[Outcome]:
        os.environ.update(environment)
        got = run_files(build.bundle, case.inputs, "--device", device)
        compare(got, expected(case), case.tolerance)
        yield Outcome(subject.name, "passed", require(build.bundle, subject.needs))

    return Piece(part, subject.name, work, seconds=subject.seconds, needs=[build.piece])


def check_all(visit: Visit, part: str, subjects: Iterable[Subject]) -> list[Piece]:
    wanted = (each for each in subjects if visit.wants(each.name))
    return [check(visit, part, each, visit.options.device, {}) for each in wanted]


def kernels(visit: Visit) -> list[Piece]:
    found = probes.for_any_gpu(large=not visit.options.rehearsal)
    # The flags ask for what only PTX has.
    found = (each for each in found if visit.options.target == "ptx" or not each.flags)
    return check_all(visit, "kernels", (each.subject(visit, "kernels") for each in found))


def hopper(visit: Visit) -> list[Piece]:
    if not visit.has_hopper:
        return visit.skip("hopper", "sm_90a needs a Hopper GPU")
    found = probes.for_hopper(large=not visit.options.rehearsal)
    return check_all(visit, "hopper", (each.subject(visit, "hopper") for each in found))


def cases(visit: Visit) -> list[Piece]:
    needs = {name: {instruction: 1} for name, instruction in ON_TENSOR_CORES.items()}
    subjects = (replace(each, needs=needs.get(each.name, {})) for each in visit.cases)
    return check_all(visit, "cases", subjects)


def for_other_target(visit: Visit, part: str, *flags: str) -> list[Subject]:
    subjects = [each.subject(visit, part) for each in probes.for_any_gpu() if not each.flags]
    groups = [
        [each for each in group if visit.wants(each.name)] for group in (subjects, visit.cases)
    ]
    most = 1 if visit.options.small else None
    return [replace(each, flags=flags) for group in groups for each in group[:most]]


def source(visit: Visit) -> list[Piece]:
    environment = {} if visit.options.rehearsal else nvrtc_environment()
    if environment is None:
        return visit.lacks("source", "NVRTC is not installed")
    subjects = for_other_target(visit, "source", "--target", "cuda")
    return [check(visit, "source", each, visit.options.device, environment) for each in subjects]


def vulkan(visit: Visit) -> list[Piece]:
    # Without it, the search for a device has said why.
    if not (found := visit.report.setting.get("vulkan")):
        return []
    subjects = for_other_target(visit, "vulkan", "--target", "spirv", "--arch", found["arch"])
    return [check(visit, "vulkan", each, "vulkan", found["environment"]) for each in subjects]
