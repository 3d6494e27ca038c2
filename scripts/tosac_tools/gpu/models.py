"""The pretrained models as cases. Their weights are too big to travel, so seeded ones stand in."""

import shutil
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from ..cases import DEFAULT_TOLERANCE, Case
from ..elision import elide, restore
from ..exports import MODELS, PRODUCTS, SMALL_MODEL, timed_export
from ..torch_models import exported_weights, with_seeded_weights
from . import instructions as has
from .pieces import Piece
from .report import PRECISIONS, Finding
from .results import check_all
from .visit import Subject, Visit

ROUNDED_TOLERANCE = 2.0**-5
INSTRUCTIONS = {"full": has.TILED_FMA, "tf32": has.MMA_TF32, "half": has.MMA_F16}


def names(visit: Visit) -> Sequence[str]:
    return [SMALL_MODEL] if visit.options.small else MODELS


def tolerance(precision: str) -> float:
    return DEFAULT_TOLERANCE if precision == "full" else ROUNDED_TOLERANCE


def write_cases(name: str, cases: dict[str, Case]) -> Sequence[Finding]:
    """One for each precision. The expected results are PyTorch's in float64."""
    export, model, full = Case(timed_export(name)), with_seeded_weights(name), cases["full"]
    for precision, case in cases.items():
        case.folder.mkdir()
        (case.folder / "tolerance").write_text(str(tolerance(precision)))
    with export.model.open() as source, full.model.open("w") as out:
        weights = ((w.shape, w.contiguous().numpy().tobytes()) for w in exported_weights(model))
        restore(elide(source), weights, out)
    inputs = [torch.from_numpy(np.load(shutil.copy(path, full.folder))) for path in export.inputs]
    results = model.double()(*(x.double() if x.is_floating_point() else x for x in inputs))
    for i, result in enumerate(results if isinstance(results, tuple) else [results]):
        np.save(full.folder / f"expected{i}.npy", result.float().contiguous().numpy())
    for case in cases.values():
        for file in (full.model, *full.inputs, *full.expected) if case != full else ():
            (case.folder / file.name).symlink_to(file)
    return ()


def subject(visit: Visit, part: str, name: str, precision: str = "full") -> Subject:
    cases = {each: Case(visit.scratch / f"{name}-{each}") for each in PRECISIONS}
    maker = Piece(part, name, partial(write_cases, name, cases), "unused", 120)
    makers = [visit.makers.setdefault(cases["full"].folder, maker)]
    flags = () if precision == "full" else ("--precision", precision)
    needs = {has.in_products(INSTRUCTIONS[precision]): PRODUCTS[name]}
    return Subject(f"{name}, {precision} precision", cases[precision], flags, needs, makers, 120)


def pretrained(visit: Visit) -> list[Piece]:
    precisions = visit.options.precisions or PRECISIONS
    subjects = [
        subject(visit, "pretrained", name, it) for it in precisions for name in names(visit)
    ]
    return check_all(visit, "pretrained", subjects)
