"""Which lane has which element in a matrix instruction: sim's headers against Triton's layouts.

Matrices are dealt to lanes and registers as Triton has it, sim executes the instruction, and the
result must be their product, dealt as Triton has that too.
"""

import functools
import importlib.util
import subprocess

import numpy as np
import pytest

from host_program import HOST, build
from tosa_program import DTYPES
from tosac_tools.tools import MissingToolError

# The instruction's result has 16 rows. These are its N and K, and how many neighbours along K a
# lane has.
SIZES = {"mfma": (16, 16, 4), "wmma": (16, 16, 16), "mma": (8, 16, 2), "mma_k8": (8, 8, 2)}


def tritons_places(family):
    """For a, b and c, the row and the column of each lane's registers, as [2, lane, register]."""
    if not importlib.util.find_spec("triton"):
        raise MissingToolError("Triton is not installed")
    from triton._C.libtriton import gluon_ir, ir
    from triton.experimental.gluon import language

    context = ir.context()
    ir.load_dialects(context)
    builder = gluon_ir.GluonOpBuilder(context)
    sums = {
        "mfma": language.amd.AMDMFMALayout(3, [16, 16, 16], False, [1, 1]),
        "wmma": language.amd.AMDWMMALayout(1, False, [1, 1]),
        "mma": language.NVMMADistributedLayout([2, 0], [1, 1], [16, 8]),
    }[family.partition("_")[0]]
    columns, depth, neighbours = SIZES[family]
    a, b = (language.DotOperandLayout(side, sums, neighbours) for side in (0, 1))

    def span(bases):
        """A linear layout gives each bit of a number a step, and combines them by xor."""
        places = np.zeros((1, 2), int)
        for basis in bases:
            places = np.concatenate([places, places ^ basis])
        return places.T

    def places(layout, shape):
        linear = builder.to_linear_layout(layout._to_ir(builder), shape)
        return span(linear.lane_bases)[:, :, None] ^ span(linear.reg_bases)[:, None, :]

    # Triton has the instruction whose K is 16. One with less has its first registers.
    operands = [places(a, [16, 16]), places(b, [16, columns])]
    operands = [it[:, :, : it.shape[2] * depth // 16] for it in operands]
    return [*operands, places(sums, [16, columns])]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("matrix"), HOST / "matrix_instruction.cpp"
    return functools.cache(lambda lanes: build(folder / f"lanes{lanes}", lanes, source))


def multiplies(program, family, element, places):
    rng, (n, k, _) = np.random.default_rng(0), SIZES[family]
    a, b, c = (rng.integers(-100, 100, shape) for shape in ((16, k), (k, n), (16, n)))
    dealt = zip((a, b, c), places, (element, element, "f32"), strict=True)
    registers = b"".join(x[*at].astype(DTYPES[ty]).tobytes() for x, at, ty in dealt)
    command = [program(places[0].shape[1]), f"{family}_{element}"]
    got = np.frombuffer(subprocess.check_output(command, input=registers), np.float32)
    return np.array_equal(got, (a @ b + c)[*places[2]].ravel())


@pytest.mark.parametrize(
    ("family", "element"),
    [*((it, "f16") for it in SIZES), *((it, "bf16") for it in ("mfma", "wmma", "mma"))],
)
def test_sim_has_tritons_layouts(program, family, element):
    assert multiplies(program, family, element, tritons_places(family))


@pytest.mark.parametrize("family", SIZES)
def test_a_transposed_or_permuted_layout_is_noticed(program, family):
    right = tritons_places(family)
    for operand, places in enumerate(right):
        lanes, registers = (np.arange(size) for size in places.shape[1:])
        wrong = [places[:, lanes ^ 1], places[:, lanes ^ 8], places[:, :, registers ^ 1]]
        if places[0].max() == places[1].max():
            wrong.append(places[::-1])
        for changed in wrong:
            layouts = [*right[:operand], changed, *right[operand + 1 :]]
            assert not multiplies(program, family, "f16", layouts)
