"""Runs the probes and some cases under compute-sanitizer."""

import re
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ..cases import Case
from ..program import input_flags
from ..tools import tosac_path
from . import probes, toolkit
from .pieces import CheckError, Piece
from .report import Outcome
from .visit import NEEDS_GPU, Subject, Visit

CASES = ("gpt_block_f16", "tfl_int8_cnn", "mlp_dynamic_batch", "tfl_while_rnn")
CLEAN = re.compile(r"(ERROR SUMMARY: 0 errors|RACECHECK SUMMARY: 0 hazards displayed \(0 errors)")
UNSUPPORTED = "Device not supported"


def sanitize(sanitizer: Path, tool: str, name: str, bundle: Path, case: Case) -> Iterator[Outcome]:
    flags = ["--tool", tool, "--error-exitcode", "86", "--print-limit", "5"]
    # tosac may be a script that starts the program, which itself judges each answer of the driver.
    flags += ["--target-processes", "all", "--report-api-errors", "no"]
    # Each run takes a port, and by default there are ten.
    flags += ["--max-connections", "256", "--show-backtrace", "device"]
    run = [tosac_path(), "run", bundle, "--device", "cuda", *input_flags(case.inputs)]
    # The tool slows some warps more than others, which a right kernel does not mind.
    run += [word for path in case.expected for word in ("--expect", path)]
    command = [sanitizer, *flags, *run, "--tolerance", str(case.tolerance)]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace")
    said = [line for line in done.stdout.splitlines() if line.startswith("=====")]
    text = "\n".join([*(line.strip("= ") for line in said[1:]), done.stderr]).strip()
    if UNSUPPORTED in text:
        yield Outcome(name, "skipped", f"compute-sanitizer: {UNSUPPORTED}")
    elif done.returncode or not CLEAN.search(text):
        raise CheckError(f"exit {done.returncode}: {text[:4000] or 'no summary'}")
    else:
        yield Outcome(name, "passed")


def pieces_for(visit: Visit, program: Path, runs: list[tuple[str, Subject]]) -> list[Piece]:
    pieces: list[Piece] = []
    for tool, subject in runs:
        if visit.wants(name := f"{tool}: {subject.name}"):
            build = visit.build("sanitizer", subject)
            work = partial(sanitize, program, tool, name, build.bundle, subject.case)
            pieces.append(Piece("sanitizer", name, work, needs=[build.piece]))
    return pieces


def sanitizer(visit: Visit) -> list[Piece]:
    if visit.options.rehearsal:
        return visit.skip("sanitizer", f"compute-sanitizer cannot run: {NEEDS_GPU}")
    if not (program := toolkit.find("compute-sanitizer")):
        return visit.lacks("sanitizer", "compute-sanitizer is not installed")
    plain = [each.subject(visit, "sanitizer") for each in probes.for_any_gpu()]
    hopper = [each.subject(visit, "sanitizer") for each in probes.for_hopper() if visit.has_hopper]
    cases = [each for each in visit.cases if each.name in CASES]
    runs = [("memcheck", each) for each in (*plain, *hopper, *cases)]
    runs += [("racecheck", each) for each in (*plain, *hopper[:1])]
    runs += [("synccheck", each) for each in (*plain[:3], *hopper[:1])]
    return pieces_for(visit, program, runs)
