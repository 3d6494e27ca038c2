"""Compares replays of CUDA graphs with plain launches, bit for bit, and with expected values."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..program import Array
from .instructions import manifest_of
from .pieces import CheckError, Piece
from .report import Outcome
from .results import compare, expected
from .visit import Subject, Visit

# The runtime makes no graph of fewer launches and copies.
FEWEST_COMMANDS = 3
# How far each call's inputs are rotated, which keeps indices in range. The first call is launched
# plainly, so every result that is compared with the case's own comes from a replay.
SHIFTS = (1, 0, 2, 1, 0)


def load(bundle: Path, device: str, graphs: bool = True) -> Any:
    """The first call must come before the next load, since it is what reads the variable."""
    import tosac

    os.environ["TOSAC_GRAPHS"] = "1" if graphs else "0"
    return tosac.load(bundle, device=device)


def longest_run(steps: Sequence[dict[str, Any]]) -> int:
    """Of launches and copies with nothing between them."""
    runs = itertools.groupby(steps, lambda step: "launch" in step or "copy" in step)
    return max((len(list(run)) for is_queued, run in runs if is_queued), default=0)


def bits(results: Iterable[Array]) -> list[bytes]:
    return [each.tobytes() for each in results]


def compare_replays(subject: Subject, program_with: Callable[[bool], Any]) -> int | None:
    """Gives how many graphs were launched, or None if the results do not depend on the inputs."""
    case = subject.case
    inputs = [np.load(path) for path in case.inputs]
    calls = [[np.roll(each, shift) for each in inputs] for shift in SHIFTS]
    plain = program_with(False)
    wanted = [plain(*arguments) for arguments in calls]
    if plain.graph_launches:
        raise CheckError("TOSAC_GRAPHS=0 launched a graph")
    replaying = program_with(True)
    for number, (shift, arguments, want) in enumerate(zip(SHIFTS, calls, wanted, strict=True), 1):
        got = replaying(*arguments)
        if bits(got) != bits(want):
            compare(got, want, 0, f"against plain launches, in call {number}, ")
            raise CheckError(f"call {number} has other bits than plain launches give")
        if shift == 0:
            compare(got, expected(case), case.tolerance, f"in call {number}, ")
    return None if bits(wanted[0]) == bits(wanted[1]) else int(replaying.graph_launches)


def check(subject: Subject, bundle: Path, device: str) -> Iterator[Outcome]:
    manifest = manifest_of(bundle)
    must_replay = longest_run(manifest["program"]) >= FEWEST_COMMANDS
    loops = [step["while"] for step in manifest["program"] if "while" in step]
    # Other inputs could keep such a loop from ending.
    is_steered = any(isinstance(each["condition"], dict) for each in loops)
    if manifest["state"] or is_steered or not (must_replay or loops):
        return
    launched = compare_replays(subject, partial(load, bundle, device))
    if launched == 0 and must_replay and device != "sim":
        raise CheckError(f"no graph was launched in {len(SHIFTS)} equal calls")
    if launched or (launched == 0 and device == "sim"):
        yield Outcome(subject.name, "passed", f"{launched} graph launches")


def graphs(visit: Visit, models: Sequence[Subject]) -> list[Piece]:
    """Of the cases, those with a counted loop or enough launches."""
    pieces = []
    for subject in (*models, *visit.cases):
        if visit.wants(subject.name):
            build = visit.build("graphs", subject)
            work = partial(check, subject, build.bundle, visit.options.device)
            pieces.append(
                Piece("graphs", subject.name, work, seconds=subject.seconds, needs=[build.piece])
            )
    return pieces[:1] + pieces[1:][-3:] if visit.options.small else pieces
