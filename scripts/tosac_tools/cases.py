"""Case folders, and the rule by which results are compared."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .program import TIMEOUT_SECONDS, Array, Word, numbered, run_files

DEFAULT_TOLERANCE = 1e-4


def typical_magnitude(values: Array) -> float:
    """The mean magnitude of finite values, without masks and outliers, as `--expect` has it."""
    kept = rest = np.abs(values)
    while (top := rest.max()) >= 1e3:
        kind, rest = rest[rest > top / 4], rest[rest <= top / 4]
        if not rest.size or rest.max() >= kind.min() / 2:
            break
        if rest.max() <= top / 20:
            kept = rest
    if (nonzero := kept[kept > 0]).size:
        position = (nonzero.size + 2) // 4
        quartile = float(np.partition(nonzero, position)[position])
        kept = kept[kept <= max(1e3 * quartile, 1)]
    return float((kept / kept.size).sum())


def difference(got: Array, want: Array, tolerance: float = DEFAULT_TOLERANCE) -> str | None:
    """Says how `got` differs from `want`, or None if it does not.

    Integers and booleans must be equal. Floats must have the same NaNs and infinities, and
    elsewhere |got - want| <= tolerance * (|want| + typical_magnitude(want)).
    """
    if got.dtype != want.dtype or got.shape != want.shape:
        return f"is {got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}"
    got, want = got.ravel(), want.ravel()
    agrees = got == want
    if want.dtype.kind == "f":
        agrees |= np.isnan(got) & np.isnan(want)
        finite = np.isfinite(want)
        if finite.any():
            target = want[finite].astype(np.float64)
            allowed = tolerance * (np.abs(target) + typical_magnitude(target))
            agrees[finite] = np.abs(got[finite] - target) <= allowed
    if agrees.all():
        return None
    first = int(agrees.argmin())
    return (
        f"differs in {np.count_nonzero(~agrees)} of {want.size} values;"
        f" element {first} is {got[first]}, not {want[first]}"
    )


@dataclass(frozen=True)
class Case:
    """A folder with model.mlir, input0.npy..., expected0.npy... and perhaps `tolerance`."""

    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def model(self) -> Path:
        return self.folder / "model.mlir"

    @property
    def inputs(self) -> list[Path]:
        return numbered(self.folder, "input")

    @property
    def expected(self) -> list[Path]:
        return numbered(self.folder, "expected")

    @property
    def tolerance(self) -> float:
        file = self.folder / "tolerance"
        return float(file.read_text()) if file.exists() else DEFAULT_TOLERANCE

    def mismatch(self, *flags: Word, timeout: float = TIMEOUT_SECONDS) -> str | None:
        """Runs the case and says how its results are wrong, or None. Raises TosacError."""
        outputs = run_files(self.model, self.inputs, *flags, timeout=timeout)
        if len(outputs) != len(self.expected):
            return f"gave {len(outputs)} results, not {len(self.expected)}"
        for i, (got, expected) in enumerate(zip(outputs, self.expected, strict=True)):
            if why := difference(got, np.load(expected), self.tolerance):
                return f"result {i} {why}"
        return None


def find_cases(*folders: Path) -> list[Case]:
    """Every case in or under the folders."""
    return [
        Case(model.parent) for folder in folders for model in sorted(folder.rglob("model.mlir"))
    ]
