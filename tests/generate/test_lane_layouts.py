"""Which lane has which element in a matrix instruction: sim's headers against Triton's layouts.

Matrices are dealt to lanes and registers as Triton has it, sim executes the instruction, and the
result must be their product, dealt as Triton has that too.
"""

import functools
import importlib.util
import re
import subprocess

import numpy as np
import pytest

from host_program import HOST, build
from tosa_program import DTYPES
from tosac_tools.tools import MissingToolError

INSTRUCTIONS = re.findall(
    r"^  (?:AMD|OFFER)\((\w+_\w+)", (HOST / "matrix_instruction.cpp").read_text(), re.MULTILINE
)
ONE_OF_EACH_KIND = [it for it in INSTRUCTIONS if re.search(r"(?<!b)f16", it)]


def describe(name):
    """The side of its result, its K, and its operands' element."""
    side, depth, element = re.search(r"(\d+)x\d+x(\d+)_?(b?f16|f32|i8)", name).groups()
    return int(side), int(depth), element


def tritons_places(name):
    """For a, b and c, the row and the column of each lane's registers, as [2, lane, register]."""
    if not importlib.util.find_spec("triton"):
        raise MissingToolError("Triton is not installed")
    from triton._C.libtriton import gluon_ir, ir
    from triton.experimental.gluon import language

    context = ir.context()
    ir.load_dialects(context)
    builder = gluon_ir.GluonOpBuilder(context)
    side, depth, _ = describe(name)
    if name.startswith("mfma"):
        sums = language.amd.AMDMFMALayout(4, [side, side, depth], False, [1, 1])
        neighbours = side * depth // 64
    elif name.startswith("wmma"):
        version, neighbours = (2, 8) if name.endswith("gfx12") else (1, 16)
        sums = language.amd.AMDWMMALayout(version, False, [1, 1])
    else:
        sums, neighbours = language.NVMMADistributedLayout([2, 0], [1, 1], [16, 8]), 2
    a, b = (language.DotOperandLayout(which, sums, neighbours) for which in (0, 1))

    def span(bases):
        """A linear layout gives each bit of a number a step, and combines them by xor."""
        places = np.zeros((1, 2), int)
        for basis in bases:
            places = np.concatenate([places, places ^ basis])
        return places.T

    def places(layout, shape):
        linear = builder.to_linear_layout(layout._to_ir(builder), shape)
        return span(linear.lane_bases)[:, :, None] ^ span(linear.reg_bases)[:, None, :]

    result = places(sums, [side, side])
    return [places(a, [side, depth]), places(b, [depth, side]), result]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("matrix"), HOST / "matrix_instruction.cpp"
    return functools.cache(lambda lanes: build(folder / f"lanes{lanes}", lanes, source))


def multiplies(program, name, places):
    rng, (side, depth, element) = np.random.default_rng(0), describe(name)
    a, b, c = (
        rng.integers(-100, 100, shape) for shape in ((side, depth), (depth, side), (side, side))
    )
    total = "i32" if element == "i8" else "f32"
    dealt = zip((a, b, c), places, (element, element, total), strict=True)
    registers = b"".join(x[*at].astype(DTYPES[ty]).tobytes() for x, at, ty in dealt)
    got = subprocess.check_output([program(places[0].shape[1]), name], input=registers)
    return np.array_equal(np.frombuffer(got, DTYPES[total]), (a @ b + c)[*places[2]].ravel())


@pytest.mark.parametrize("name", INSTRUCTIONS)
def test_sim_has_tritons_layouts(program, name):
    assert multiplies(program, name, tritons_places(name))


@pytest.mark.parametrize("name", ONE_OF_EACH_KIND)
def test_a_transposed_or_permuted_layout_is_noticed(program, name):
    right = tritons_places(name)
    for operand, places in enumerate(right):
        lanes, registers = (np.arange(size) for size in places.shape[1:])
        wrong = [places[:, lanes ^ 1], places[:, lanes ^ 8], places[:, :, registers ^ 1]]
        if places[0].max() == places[1].max():
            wrong.append(places[::-1])
        for changed in wrong:
            assert not multiplies(program, name, [*right[:operand], changed, *right[operand + 1 :]])
