"""One bundle for every size. Each operation's own tests also run with dynamic shapes."""

import json
import re

import numpy as np
import pytest

import tosa_operations as op
from tosa_program import Program
from tosac_tools import ROOT
from tosac_tools.cases import difference
from tosac_tools.manifest import read_call
from tosac_tools.program import TosacError, run_files, tosac, write_program
from tosac_tools.testing import require_tool
from tosac_tools.tools import ARCHITECTURES, assemble

pytestmark = pytest.mark.on_source(2, 6, and_ptx=True)

TRANSFORMER = (ROOT / "examples/dynamic_transformer.mlir").read_text()
RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


class Bundle:
    def __init__(self, folder, text, *flags):
        self.folder, self.path = folder, folder / "bundle"
        tosac("compile", write_program(folder, text, [])[0], "-o", self.path, *flags)
        self.report = json.loads(tosac("inspect", self.path, "--json"))

    def __call__(self, *inputs):
        return run_files(self.path, write_program(self.folder, "", inputs)[1], "--device", "sim")

    def refusal(self, *inputs):
        with pytest.raises(TosacError) as refusal:
            self(*inputs)
        assert refusal.value.status == 1
        return refusal.value.message

    def generators(self, *shapes):
        """Of the launches in a call with these shapes."""
        sites = read_call(self.path, shapes).sites
        return [site.kernel["schedule"].partition(",")[0] for site in sites]


@pytest.fixture
def bundle(tmp_path_factory):
    return lambda text, *flags: Bundle(tmp_path_factory.mktemp("bundle"), text, *flags)


def one_operation(operation, operands, result, before=""):
    arguments = ", ".join(f"%a{i}: tensor<{ty}>" for i, ty in enumerate(operands))
    return f"""func.func @main({arguments}) -> tensor<{result}> {{
      {before}
      %0 = {operation} -> tensor<{result}>
      return %0 : tensor<{result}>
    }}"""


ADD = one_operation(
    "tosa.add %a0, %a1 : (tensor<?x?xf32>, tensor<?x?xf32>)", ["?x?xf32"] * 2, "?x?xf32"
)
MATMUL = one_operation(
    "tosa.matmul %a0, %a1, %z, %z"
    " : (tensor<?x?x?xf32>, tensor<?x?x?xf32>, tensor<1xf32>, tensor<1xf32>)",
    ["?x?x?xf32"] * 2,
    "?x?x?xf32",
    '%z = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>',
)


def transformer(x, mask, qkv, out, up, down):
    def norm(x):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5)

    x = x.astype(np.float64)
    q, k, v = (norm(x) @ qkv).reshape(*x.shape[:2], 3, 2, 16).transpose(2, 0, 3, 1, 4)
    scores = q @ k.swapaxes(2, 3) / 4 + mask
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    x = x + (weights / weights.sum(-1, keepdims=True) @ v).swapaxes(1, 2).reshape(x.shape) @ out
    return (x + np.tanh(norm(x) @ up) @ down).astype(np.float32)


@pytest.mark.parametrize("arch", ["sm_80", "sm_75"])
def test_a_transformer_block_runs_at_five_sizes_from_one_bundle(bundle, arch):
    block = bundle(TRANSFORMER, "--arch", arch)
    weights = [normal(1, *shape) / 6 for shape in [(32, 96), (32, 32), (32, 64), (64, 32)]]
    for batch, length in [(1, 1), (1, 37), (5, 1), (3, 16), (2, 150)]:
        causal = np.triu(np.full((1, length, length), -np.inf, np.float32), 1)
        for mask in [causal, normal(1, 1, length)]:
            inputs = [normal(batch, length, 32), mask, *weights]
            assert difference(block(*inputs)[0], transformer(*inputs)) is None


def test_it_has_the_kernels_of_a_static_one(bundle):
    fixed = [word for dim in ["0:0=2", "0:1=64", "1:1=64", "1:2=64"] for word in ("--dim", dim)]
    dynamic, static = bundle(TRANSFORMER), bundle(TRANSFORMER, *fixed)
    assert dynamic.generators((2, 64, 32), (1, 64, 64)) == static.generators()
    assert dynamic.report["launch_count"] == static.report["launch_count"] == 7
    assert dynamic.report["workspace_bytes"] is None
    assert static.report["workspace_bytes"] > 0
    assert static.report["outputs"][0]["shape"] == [2, 64, 32]
    assert not any(kernel["parameters"] for kernel in static.report["kernels"])


@pytest.mark.ptx_only
@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.sampled(1)
def test_ptxas_accepts_it_and_no_thread_divides_by_a_size(arch):
    ptx = tosac("compile", ROOT / "examples/dynamic_transformer.mlir", "--arch", arch)
    assert "Compiling entry function" in assemble(require_tool("ptxas"), ptx, arch)
    assert not re.search(r"\b(div|rem)\.[us]32", ptx)


def test_a_size_that_turns_out_to_be_1_broadcasts(bundle):
    add = bundle(ADD)
    for shapes in [[(3, 5), (3, 5)], [(1, 5), (3, 1)], [(70, 9), (1, 1)], [(1, 1), (1, 1)]]:
        a, b = (normal(*shape) for shape in shapes)
        np.testing.assert_array_equal(add(a, b)[0], a + b)
    assert (
        "dimension 1 of input 0 is 5 and dimension 1 of input 1 is 4: 'tosa.add' on line 3:"
        " the sizes of its operands neither agree nor broadcast"
    ) in add.refusal(normal(3, 5), normal(3, 4))
    assert "input 1 is tensor<5xf32>, but @main takes tensor<?x?xf32>" in add.refusal(
        normal(1, 5), normal(5)
    )


def test_arith_does_not_broadcast(bundle):
    t = "tensor<?xf32>"
    select = bundle(f"""func.func @main(%c: i1, %a: {t}, %b: {t}) -> {t} {{
      %0 = arith.select %c, %a, %b : {t}
      return %0 : {t}
    }}""")
    assert "input 2 is 1, but must be 3" in select.refusal(np.array(True), normal(3), normal(1))


def test_a_long_sum_divides_once_for_each_operand(bundle):
    t, count = "tensor<?xf32>", 30
    sums = [f"%s{i} = tosa.add %s{i - 1}, %a{i} : ({t}, {t}) -> {t}" for i in range(1, count)]
    arguments = ", ".join([f"%s0: {t}", *(f"%a{i}: {t}" for i in range(1, count))])
    total = bundle(
        f"func.func @main({arguments}) -> {t} {{ {' '.join(sums)} return %s{count - 1} : {t} }}"
    )
    assert max(len(kernel["parameters"]) for kernel in total.report["kernels"]) < 4 * count
    terms = [normal(1 if i % 3 else 11) for i in range(count)]
    np.testing.assert_array_equal(total(*terms)[0], sum(terms))
    assert "dimension 0 of input 7 is 2" in total.refusal(*terms[:7], normal(2), *terms[8:])


def test_dimensions_that_must_be_equal_share_a_symbol(bundle):
    matmul = bundle(MATMUL)
    assert matmul.report["inputs"][1]["shape"] == ["arg0[0]", "arg0[2]", "arg1[2]"]
    assert matmul.report["outputs"][0]["shape"] == ["arg0[0]", "arg0[1]", "arg1[2]"]
    assert matmul.generators((2, 130, 17), (2, 17, 140)) == ["contract"]
    for batch, rows, depth, columns in [(1, 1, 1, 1), (2, 130, 17, 3), (3, 5, 100, 140)]:
        a, b = np.round(normal(batch, rows, depth) * 3), np.round(normal(batch, depth, columns) * 3)
        np.testing.assert_array_equal(matmul(a, b)[0], a @ b)
    assert "dimension 1 of input 1 is 1, but must be 4 because dimension 2 of input 0 is 4" in (
        matmul.refusal(normal(1, 3, 4), normal(1, 1, 5))
    )


def test_fixing_a_dimension_fixes_those_equal_to_it(bundle):
    matmul = bundle(MATMUL, "--dim", "1:1=8")
    assert matmul.report["inputs"][0]["shape"] == ["arg0[0]", "arg0[1]", 8]
    assert "dimension 2 differs" in matmul.refusal(normal(1, 3, 4), normal(1, 8, 5))


@pytest.mark.parametrize(
    ("dims", "status", "words"),
    [
        (["7:0=1"], 2, "no such argument"),
        (["0:3=1"], 2, "no such dimension"),
        (["0:2=31"], 2, "it is declared as 32"),
        (["0=1"], 2, "as in 0:1=128"),
        (["0:1=5", "1:2=4"], 1, "neither agree nor broadcast"),
        (["0:0=100000", "0:1=100000"], 1, "over a limit"),
    ],
)
def test_a_dimension_that_cannot_be_fixed_so_is_refused(bundle, dims, status, words):
    with pytest.raises(TosacError, match=words) as refusal:
        bundle(TRANSFORMER, *(word for dim in dims for word in ("--dim", dim)))
    assert refusal.value.status == status


def test_random_inputs_get_sizes_that_the_program_takes(bundle):
    printed = tosac("run", bundle(MATMUL).path, "--device", "sim", "--dim", "1:2=3")
    assert "output0: tensor<8x8x3xf32>" in printed


def test_sizes_past_32_bit_indices_are_refused(bundle):
    refusal = bundle(ADD).refusal(normal(50_000, 1), normal(1, 50_000))
    assert "dimension 0 of input 0 is 50000" in refusal
    assert "too big for 32-bit indices" in refusal


def test_a_reshape_checks_that_the_elements_divide(bundle):
    shape = (
        "%s = tosa.const_shape {values = dense<[-1, 4]> : tensor<2xindex>} : () -> !tosa.shape<2>"
    )
    operation = "tosa.reshape %a0, %s : (tensor<?xf32>, !tosa.shape<2>)"
    reshape = bundle(one_operation(operation, ["?xf32"], "?x4xf32", shape))
    x = normal(12)
    np.testing.assert_array_equal(reshape(x)[0], x.reshape(3, 4))
    assert "cannot change the number of elements" in reshape.refusal(normal(13))
    assert "cannot change the number of elements" in reshape.refusal(normal(3))


@pytest.mark.parametrize("length", [1, 5, 8192, 8193, 300_001])
def test_one_row_of_any_length_is_summed_by_many_workgroups(bundle, length):
    operation = "tosa.reduce_sum %a0 {axis = 0 : i32} : (tensor<?xi32>)"
    total = bundle(one_operation(operation, ["?xi32"], "1xi32"))
    x = RNG.integers(-99, 99, length, np.int32)
    assert total(x)[0] == x.sum()
    assert total.generators([1 << 22]) == ["reduce", "reduce"]


def test_windows_follow_the_image_and_a_residual_needs_no_broadcast(bundle):
    def network(*shape):
        p = Program()
        x = p.random("f32", *shape, 4)
        pooled = [
            op.max_pool(x, (3, 3), (2, 2), (1, 1, 1, 1)),
            op.max_pool(x, (1, 1), (2, 2), (0, 0, 0, 0)),
        ]
        result = op.add(*pooled)
        text, inputs = p.source([result])
        return re.sub(r"<\d+x\d+x\d+x4x", "<?x?x?x4x", text), inputs, result.array

    pools = bundle(network(1, 9, 9)[0])
    assert "broadcast(" not in json.dumps(pools.report["outputs"])
    for shape in [(1, 1, 1), (2, 9, 15), (3, 33, 3)]:
        _, inputs, want = network(*shape)
        np.testing.assert_array_equal(pools(*inputs)[0], want)


def test_a_fourier_transform_of_dynamic_size(bundle):
    t = "tensor<?x?x?xf32>"
    transform = bundle(f"""func.func @main(%x: {t}) -> ({t}, {t}) {{
      %0:2 = tosa.rfft2d %x : ({t}) -> ({t}, {t})
      return %0#0, %0#1 : {t}, {t}
    }}""")
    for shape in [(1, 1, 1), (2, 4, 2), (1, 8, 64)]:
        x = normal(*shape)
        real, imaginary = transform(x)
        np.testing.assert_allclose(real + 1j * imaginary, np.fft.rfft2(x), atol=1e-4)
    assert "powers of two" in transform.refusal(normal(1, 4, 6))


def test_a_loop_over_a_dynamic_dimension_writes_its_rows_in_turn(bundle):
    t = "tensor<?x3xf32>"
    scan = bundle(f"""func.func @main(%x: {t}) -> {t} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %zero = arith.constant dense<0.0> : tensor<3xf32>
      %n = tensor.dim %x, %c0 : {t}
      %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%all = %x, %sum = %zero)
          -> ({t}, tensor<3xf32>) {{
        %row = tensor.extract_slice %x[%i, 0] [1, 3] [1, 1] : {t} to tensor<3xf32>
        %next = tosa.add %sum, %row : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
        %more = tensor.insert_slice %next into %all[%i, 0] [1, 3] [1, 1] : tensor<3xf32> into {t}
        scf.yield %more, %next : {t}, tensor<3xf32>
      }}
      return %r#0 : {t}
    }}""")
    for rows in [1, 2, 19]:
        x = normal(rows, 3)
        np.testing.assert_array_equal(scan(x)[0], x.cumsum(0))
