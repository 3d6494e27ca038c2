"""Runs one case through tosac, and has the reference model and tosa_verify judge it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import numpy as np

from ..program import TIMEOUT_SECONDS, Array, TosacError, run_files, tosac, write_program
from .graph import Block, read_graph
from .outside import ToolError, call, mlir_opt, packaged
from .suite import SuiteCase
from .tensors import from_suite, to_suite
from .to_mlir import to_mlir

# The suite files a higher rank under ERROR_IF, but it only exceeds the level 8K.
LEVEL_MAX_RANK = 6


class Status(StrEnum):
    PASSED = "passed"
    REFUSED = "ERROR_IF refused"
    OVER_LEVEL = "over a level"
    FAILED = "failed"
    UNSUPPORTED = "unsupported"
    CRASHED = "crashed"
    LEFT_OUT = "left out"


GOOD = (Status.PASSED, Status.REFUSED, Status.OVER_LEVEL)
BAD = (Status.FAILED, Status.UNSUPPORTED, Status.CRASHED)


@dataclass(frozen=True)
class Verdict:
    case: str
    status: Status
    detail: str = ""


@dataclass(frozen=True)
class Machine:
    """What to compile for and run on."""

    target: str = "ptx"
    device: str = "sim"
    arch: str | None = None
    timeout: float = TIMEOUT_SECONDS

    @property
    def compile_flags(self) -> list[str]:
        return ["--target", self.target, *(["--arch", self.arch] if self.arch else [])]


def judge(case: SuiteCase, machine: Machine, work: Path) -> Verdict:
    """Leaves model.mlir, input0.npy..., output0.npy... and the reference's results in `work`."""
    graph = read_graph(case.flatbuffer, work)
    main = graph["main"]
    if case.is_error:
        model, _ = write_program(work, to_mlir(graph), [])
        return judge_error(case, main, machine, model)

    files = dict(zip(case.description["ifm_name"], case.description["ifm_file"], strict=True))
    arrays = [from_suite(np.load(case.folder / files[x]), main.values[x]) for x in main.inputs]
    model, inputs = write_program(work, to_mlir(graph), arrays)
    flags = [*machine.compile_flags, "--device", machine.device]
    try:
        outputs = run_files(model, inputs, *flags, timeout=machine.timeout)
    except TosacError as error:
        if error.status != 1:
            return Verdict(case.name, Status.CRASHED, str(error))
        if why := unreadable(case, model):
            return Verdict(case.name, Status.LEFT_OUT, why)
        status = Status.UNSUPPORTED if error.unsupported else Status.FAILED
        return Verdict(case.name, status, error.message)

    try:
        run_reference(case, work)
    except ToolError as error:
        if error.status is None:
            raise
        return Verdict(case.name, Status.LEFT_OUT, str(error))
    problem = mismatch(case, main, outputs, work)
    return Verdict(case.name, Status.FAILED if problem else Status.PASSED, problem or "")


def stock_mlir_error(model: Path) -> str | None:
    try:
        call(mlir_opt(), model, "-o", os.devnull)
    except ToolError as error:
        if error.status is None:
            raise
        return str(error)
    return None


def unreadable(case: SuiteCase, model: Path) -> str | None:
    """Why stock MLIR cannot read the case. Arm's own translation must fare no better than ours."""
    if not (why := stock_mlir_error(model)):
        return None
    theirs = model.with_name("translated.mlir")
    try:
        call(
            packaged("tosa-translate"),
            *("--deserialize", case.flatbuffer, "-o", theirs),
            *("--mlir-print-op-generic", "--mlir-print-elementsattrs-with-hex-if-larger=-1"),
        )
    except ToolError:
        return why
    return stock_mlir_error(theirs)


def judge_error(case: SuiteCase, main: Block, machine: Machine, model: Path) -> Verdict:
    try:
        tosac("compile", model, *machine.compile_flags, timeout=machine.timeout)
    except TosacError as error:
        status = Status.REFUSED if error.status == 1 else Status.CRASHED
        return Verdict(case.name, status, str(error))
    too_deep = any(len(value.shape) > LEVEL_MAX_RANK for value in main.values.values())
    if too_deep and case.description["test_details"]["ERRORIF"] == "WrongRank":
        return Verdict(case.name, Status.OVER_LEVEL)
    rule = case.description["expected_failure_desc"]
    return Verdict(case.name, Status.FAILED, f"compiled, in spite of: {rule}")


def run_reference(case: SuiteCase, work: Path) -> None:
    """Writes the results, floats in f64, and the bounds on their errors."""
    call(
        packaged("tosa_reference_model"),
        *("--test_desc", case.description_file),
        *("--output_dir", work),
        *("--precise_mode", "1"),
        *("--tosa_level", "NONE"),
        # When it fails it starts gdb on itself, if it finds one.
        env={"PATH": os.devnull},
    )


def mismatch(case: SuiteCase, main: Block, outputs: Sequence[Array], work: Path) -> str | None:
    """Why tosa_verify, or the results' types, reject them. The reference's are in `work`."""
    if len(outputs) != len(main.outputs):
        return f"gave {len(outputs)} results, not {len(main.outputs)}"
    files = dict(zip(case.description["ofm_name"], case.description["ofm_file"], strict=True))
    for i, (name, output) in enumerate(zip(main.outputs, outputs, strict=True)):
        ours = work / f"output{i}.npy"
        try:
            np.save(ours, to_suite(output, main.values[name]))
        except ValueError as error:
            return f"result {i} {error}"
        has_bounds = case.description["test_requirements"]["bounds_file_required"]
        try:
            call(
                packaged("tosa_verify"),
                *("--test_desc", case.description_file),
                *("--ofm_name", name),
                *("--imp_result_file", ours),
                *("--ref_result_file", work / files[name]),
                *(("--bnd_result_file", work / f"bounds_{files[name]}") if has_bounds else ()),
            )
        except ToolError as error:
            return f"result {i}: {error}"
    return None
