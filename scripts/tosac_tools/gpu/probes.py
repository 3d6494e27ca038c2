"""Small programs that each need certain instructions, with their results by NumPy.

Their sizes leave tiles partly empty, and take enough K steps to reuse each stage of a pipeline.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .. import workloads
from ..cases import DEFAULT_TOLERANCE, Case
from ..program import Array, write_program
from ..workloads import Shape, tensor
from . import instructions as has
from .instructions import Instruction
from .pieces import Piece
from .report import Finding
from .visit import HOPPER, PORTABLE, Subject, Visit

# The sums are in f32, so a 16-bit result may be one unit of its last place from the reference.
TOLERANCES = {"f32": DEFAULT_TOLERANCE, "f16": 2.0**-10, "bf16": 2.0**-7, "i8": 0.0}
# These round operands, or values on the way, to 11 bits.
TF32_TOLERANCE = 2.0**-8
ATTENTION_TOLERANCE = 2.0**-5
# The first rows average few values, so they and their errors dwarf the others.
CAUSAL_TOLERANCE = 2.0**-4
# In .npy files, of operands and of results.
DTYPES = {"f32": ("f4", "f4"), "f16": ("f2", "f2"), "bf16": ("f4", "f4"), "i8": ("i1", "i4")}
MMA = {"f16": has.MMA_F16, "bf16": has.MMA_BF16}


@dataclass(frozen=True)
class Probe:
    name: str
    text: str
    shapes: Sequence[Shape]
    element: str
    reference: Callable[..., Array]
    instructions: Sequence[Instruction]
    flags: tuple[str, ...] = ()
    tolerance: float | None = None

    def write(self, case: Case) -> Sequence[Finding]:
        rng, (operand, result) = np.random.default_rng(0), DTYPES[self.element]
        if self.element == "f32":
            values: list[Array] = [rng.standard_normal(shape) for shape in self.shapes]
        else:
            # Every type holds these exactly.
            unit = 1 if self.element == "i8" else 2**-6
            values = [rng.integers(-128, 128, shape) * unit for shape in self.shapes]
        inputs = [each.astype(operand) for each in values]
        case.folder.mkdir()
        write_program(case.folder, self.text, inputs)
        want = self.reference(*(each.astype(np.float64) for each in inputs))
        np.save(case.folder / "expected0.npy", np.ascontiguousarray(want, result))
        (case.folder / "tolerance").write_text(str(self.tolerance or TOLERANCES[self.element]))
        return ()

    def subject(self, visit: Visit, part: str) -> Subject:
        case = Case(visit.scratch / self.name)
        maker = Piece(part, self.name, partial(self.write, case), "unused")
        makers = [visit.makers.setdefault(case.folder, maker)]
        # Or on Hopper they would not get the instructions that they are there for.
        flags = self.flags + (PORTABLE if visit.is_hopper and "--arch" not in self.flags else ())
        return Subject(self.name, case, flags, dict.fromkeys(self.instructions, 1), makers)


def matmul(
    label: str,
    element: str,
    sizes: Shape,
    instructions: Sequence[Instruction],
    flags: tuple[str, ...] = (),
    turned: str = "",
    tolerance: float | None = None,
) -> Probe:
    """The operands named in `turned` are stored transposed."""
    m, n, k = sizes
    shapes = {"a": (1, m, k), "b": (1, k, n)}
    stored = {name: (1, s[2], s[1]) if name in turned else s for name, s in shapes.items()}
    a, b, zero = (tensor(shape, element) for shape in (*shapes.values(), (1,)))
    sums = tensor((1, m, n), "i32" if element == "i8" else "f32")
    result = tensor((1, m, n), element) if element in MMA else sums
    body = [workloads.constant("zero", "0" if element == "i8" else "0.0", element)]
    body += [
        f"%{name}_turned = tosa.transpose %{name} {{perms = array<i32: 0, 2, 1>}}"
        f" : ({tensor(stored[name], element)}) -> {tensor(shapes[name], element)}"
        for name in turned
    ]
    operands = ", ".join(f"%{name}_turned" if name in turned else f"%{name}" for name in shapes)
    body += [
        f"%sums = tosa.matmul {operands}, %zero, %zero : ({a}, {b}, {zero}, {zero}) -> {sums}",
        f"%result = tosa.{'identity' if result == sums else 'cast'} %sums : ({sums}) -> {result}",
    ]
    arguments = {name: tensor(shape, element) for name, shape in stored.items()}

    def reference(*given: Array) -> Array:
        a, b = (x[0].T if name in turned else x[0] for name, x in zip("ab", given, strict=True))
        return np.asarray(a @ b)[None]

    name = f"{label} matmul {m}x{n}x{k}" + "".join(f", {each.upper()} turned" for each in turned)
    text = workloads.function(arguments, result, *body)
    return Probe(name, text, [*stored.values()], element, reference, instructions, flags, tolerance)


def softmax(x: Array) -> Array:
    weights = np.exp(x - x.max(-1, keepdims=True))
    return np.asarray(weights / weights.sum(-1, keepdims=True))


def attention(element: str, width: int, causal: bool, sizes: Shape = (2, 200, 200)) -> Probe:
    heads, queries, positions = sizes

    def reference(*operands: Array) -> Array:
        """Head by head, since the scores of all may be gigabytes."""
        mask = np.where(np.tri(queries, positions) + (not causal), 0, -np.inf)
        heads = zip(*operands, strict=True)
        return np.stack([softmax(q @ k.T * width**-0.5 + mask) @ v for q, k, v in heads])

    kind = "causal" if causal else "plain"
    name = f"{element} {kind} attention {heads}x{queries}x{positions}x{width}"
    text = workloads.attention(heads, positions, width, element, causal, queries)
    shapes = [(heads, count, width) for count in (queries, positions, positions)]
    if element == "f32":
        return Probe(name, text, shapes, element, reference, [has.SHARED])
    tolerance = CAUSAL_TOLERANCE if causal else ATTENTION_TOLERANCE
    return Probe(name, text, shapes, element, reference, [has.MMA_F16], (), tolerance)


def convolve(image: Array, filters: Array, bias: Array) -> Array:
    padded = np.pad(image, [(0, 0), (1, 1), (1, 1), (0, 0)])
    side = image.shape[1]
    taps = (padded[:, y : y + side, x : x + side] @ filters[:, y, x].T for y, x in np.ndindex(3, 3))
    return np.asarray(sum(taps, bias))


def layer_norm(x: Array, scale: Array, bias: Array) -> Array:
    unit = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    return np.asarray(unit * scale + bias)


RAGGED = (136, 200, 392)
MIDDLING = (520, 712, 392)
# More tiles than a GPU has multiprocessors.
LARGE = (2056, 2312, 1032)


def for_any_gpu(large: bool = False) -> Iterator[Probe]:
    for element, mma in MMA.items():
        yield matmul(element, element, RAGGED, [mma, has.LDMATRIX, has.CP_ASYNC])
    yield attention("f16", 64, causal=True)
    yield attention("f16", 128, causal=False)
    yield attention("f32", 64, causal=True)
    yield matmul("f16", "f16", RAGGED, [has.MMA_F16], turned="ab")
    yield matmul("f32", "f32", RAGGED, [has.TILED_FMA, has.CP_ASYNC])
    yield matmul("TF32", "f32", RAGGED, [has.MMA_TF32], ("--precision", "tf32"), "", TF32_TOLERANCE)
    yield matmul("int8", "i8", (136, 208, 400), [has.MMA_I8])
    for element, instruction in (("f16", has.MMA_F16), ("f32", has.TILED_FMA)):
        text, shapes = workloads.convolution(2, 13, 32, element), [(2, 13, 13, 32), (32, 3, 3, 32)]
        name = f"{element} 3x3 convolution 2x13x13x32"
        yield Probe(name, text, [*shapes, (32,)], element, convolve, [instruction])
    shape, row = (70, 1000), (1, 1000)
    yield Probe(
        "softmax 70x1000", workloads.softmax(*shape), [shape], "f32", softmax, [has.SHUFFLE]
    )
    text = workloads.layer_norm(*shape)
    yield Probe("LayerNorm 70x1000", text, [shape, row, row], "f32", layer_norm, [has.SHUFFLE])
    text = workloads.transpose(*shape)
    yield Probe("transpose 70x1000", text, [shape], "f32", np.transpose, [has.SHARED])
    # These split their keys, or their depth, among workgroups.
    yield attention("f16", 128, False, (2, 12, 5000))
    yield replace(attention("f32", 64, False, (2, 1, 5000)), instructions=[has.SHUFFLE])
    yield matmul("f16", "f16", (16, 72, 9000), [has.MMA_F16], turned="b")
    if large:
        yield matmul("f16", "f16", LARGE, [has.MMA_F16])


def for_hopper(large: bool = False) -> Iterator[Probe]:
    """The smallest sizes that get wgmma. A large matmul has persistent workgroups."""
    both = [has.WGMMA, has.TMA]
    forms = [("f16", MIDDLING, turned) for turned in ("", "a", "b")] + [("bf16", MIDDLING, "ab")]
    for element, sizes, turned in [*forms, *([("bf16", LARGE, "")] if large else [])]:
        yield matmul(f"sm_90a {element}", element, sizes, both, HOPPER, turned)
    yield matmul("sm_90a f16", "f16", (1024, 3072, 768), [*both, has.MULTICAST], HOPPER)
    for heads, width, causal, more in ((12, 64, True, []), (24, 128, False, [has.SETMAXNREG])):
        probe = attention("f16", width, causal, (heads, 520, 520))
        yield replace(probe, name=f"sm_90a {probe.name}", instructions=both + more, flags=HOPPER)
    text, shapes = workloads.convolution(8, 27, 64, "f16"), [(8, 27, 27, 64), (64, 3, 3, 64), (64,)]
    yield Probe(
        "sm_90a f16 3x3 convolution 8x27x27x64", text, shapes, "f16", convolve, [has.WGMMA], HOPPER
    )
