"""What makes kernels fast, as far as sim's profile and ptxas can show it without a GPU."""

import json
import re

import numpy as np
import pytest

from tosac_tools import workloads
from tosac_tools.cases import find_cases
from tosac_tools.program import tosac
from tosac_tools.testing import require_tool
from tosac_tools.tools import ARCHITECTURES, assemble, case_folders
from tosac_tools.workloads import constant, function, tensor


@pytest.fixture
def model(tmp_path):
    def write(text):
        path = tmp_path / "model.mlir"
        path.write_text(text)
        return path

    return write


@pytest.fixture
def profile(model, tmp_path):
    def run(text, *flags):
        report = tmp_path / "profile.json"
        tosac("run", model(text), "--device", "sim", "--profile", report, *flags)
        return json.loads(report.read_text())

    return run


def moved(report):
    return report["global_bytes_read"] + report["global_bytes_written"]


def lines(report, prefix):
    found = [line for kernel in report["kernels"] for line in kernel["lines"]]
    return [line for line in found if line["opcode"].startswith(prefix) and line["executions"]]


def assert_wide_and_coalesced(report):
    accesses = lines(report, ("ld.global", "st.global"))
    assert accesses
    assert [a["opcode"] for a in accesses if not re.search(r"v4\..32|v2\..64", a["opcode"])] == []
    assert report["global_sectors"] == report["global_sectors_minimum"]


def layer_norm(rows, columns):
    """As torch-mlir writes it: the variance in f64, and the mean twice."""
    x, row, gain = (tensor(shape, "f32") for shape in ((rows, columns), (rows, 1), (1, columns)))
    wide, wide_row = tensor((rows, columns), "f64"), tensor((rows, 1), "f64")

    def number(name, value, element):
        ty = tensor((1, 1), element)
        return f'%{name} = "tosa.const"() <{{values = dense<{value:.9e}> : {ty}}}> : () -> {ty}'

    def mul(name, a, b, types, result):
        return f"%{name} = tosa.mul %{a}, %{b}, %shift : ({types}, tensor<1xi8>) -> {result}"

    return function(
        {"x": x, "gain": gain},
        x,
        constant("shift", "0", "i8"),
        number("share64", 1 / columns, "f64"),
        number("share", 1 / columns, "f32"),
        number("epsilon", 1e-5, "f32"),
        f"%x64 = tosa.cast %x : ({x}) -> {wide}",
        f"%sum64 = tosa.reduce_sum %x64 {{axis = 1 : i32}} : ({wide}) -> {wide_row}",
        mul("mean64", "sum64", "share64", f"{wide_row}, tensor<1x1xf64>", wide_row),
        f"%off64 = tosa.sub %x64, %mean64 : ({wide}, {wide_row}) -> {wide}",
        mul("square", "off64", "off64", f"{wide}, {wide}", wide),
        f"%squares = tosa.reduce_sum %square {{axis = 1 : i32}} : ({wide}) -> {wide_row}",
        mul("variance64", "squares", "share64", f"{wide_row}, tensor<1x1xf64>", wide_row),
        f"%variance = tosa.cast %variance64 : ({wide_row}) -> {row}",
        f"%sum = tosa.reduce_sum %x {{axis = 1 : i32}} : ({x}) -> {row}",
        mul("mean", "sum", "share", f"{row}, tensor<1x1xf32>", row),
        f"%padded = tosa.add %variance, %epsilon : ({row}, tensor<1x1xf32>) -> {row}",
        f"%scale = tosa.rsqrt %padded : ({row}) -> {row}",
        f"%off = tosa.sub %x, %mean : ({x}, {row}) -> {x}",
        mul("normal", "off", "scale", f"{x}, {row}", x),
        mul("result", "normal", "gain", f"{x}, {gain}", x),
    )


def transpose(shape, perms, element="f32"):
    before, after = tensor(shape, element), tensor(tuple(shape[i] for i in perms), element)
    order = ", ".join(map(str, perms))
    operation = f"tosa.transpose %x {{perms = array<i32: {order}>}} : ({before}) -> {after}"
    return function({"x": before}, after, f"%result = {operation}")


def test_softmax_moves_each_element_once(profile):
    report = profile(workloads.softmax(4096, 1024))
    assert report["launches"] == 1
    assert moved(report) <= 1.1 * 2 * 4096 * 1024 * 4
    assert_wide_and_coalesced(report)


def test_an_elementwise_chain_moves_each_element_once(profile):
    report = profile(workloads.elementwise_chain(1024, 1024))
    assert report["launches"] == 1
    assert moved(report) <= 1.1 * 3 * 1024 * 1024 * 4
    assert_wide_and_coalesced(report)


def test_an_odd_length_keeps_wide_accesses(profile):
    report = profile(workloads.elementwise_chain(333, 333))
    narrow = [line for line in lines(report, "ld.global") if ".v" not in line["opcode"]]
    assert sum(line["global_bytes_read"] for line in narrow) == 2 * 4


@pytest.mark.parametrize(("rows", "columns"), [(2048, 768), (18, 771), (64, 4096), (3, 12288)])
def test_layer_norm_reads_each_row_once(profile, rows, columns):
    report = profile(layer_norm(rows, columns))
    assert report["launches"] == 1
    # Once for the row, and once for the gain beside it.
    assert report["global_bytes_read"] == 2 * rows * columns * 4


@pytest.mark.parametrize(
    ("shape", "perms"), [((256, 512), (1, 0)), ((2, 64, 16, 16), (0, 2, 3, 1))]
)
def test_a_transpose_is_coalesced_on_both_sides(profile, shape, perms):
    report = profile(transpose(shape, perms))
    assert moved(report) == 2 * np.prod(shape) * 4
    assert report["bank_conflicts"] == 0
    assert_wide_and_coalesced(report)


CONTRACTIONS = {
    "f16 matmul": workloads.matmul(1024, 1024, 1024, "f16"),
    "small f16 matmul": workloads.matmul(96, 96, 2048, "f16"),
    "bf16 matmul of few rows": workloads.matmul(16, 256, 4096, "bf16"),
    "f32 matmul": workloads.matmul(1024, 1024, 96, "f32"),
    "small f32 matmul": workloads.matmul(96, 96, 2048, "f32"),
    "f16 convolution": workloads.convolution(4, 32, 64, "f16"),
    "f32 convolution": workloads.convolution(4, 32, 32, "f32"),
}


@pytest.mark.parametrize("name", CONTRACTIONS)
def test_main_loops_have_no_bank_conflicts(profile, name):
    report = profile(CONTRACTIONS[name])
    loop = [line for line in lines(report, "") if line["in_main_loop"]]
    reader = "ld.shared" if "f32" in name else "ldmatrix"
    assert any(line["opcode"].startswith(reader) for line in loop)
    assert any(line["opcode"].startswith("cp.async.cg") for line in loop)
    assert [line for line in loop if line["bank_conflicts"]] == []
    assert report["global_sectors"] <= 1.05 * report["global_sectors_minimum"]


@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.parametrize("element", ["f32", "f16", "bf16"])
@pytest.mark.parametrize("size", [1024, 4096])
@pytest.mark.sampled(7)
def test_big_matmuls_do_not_spill(model, size, element, arch):
    ptx = tosac(model(workloads.matmul(size, size, size, element)), "--arch", arch)
    report = assemble(require_tool("ptxas"), ptx, arch)
    assert "0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads" in report
    assert ("mma.sync" in ptx) == (element == "f16" or (element == "bf16" and arch != "sm_75"))


@pytest.mark.parametrize(("name", "element"), [("gpt_block_f16", "f16"), ("mlp_bf16", "bf16")])
def test_half_precision_models_use_tensor_cores_on_16_bit_weights(tmp_path, name, element):
    case = next(case for case in find_cases(*case_folders()) if case.name == name)
    tosac(case.model, "-o", tmp_path / "bundle")
    bundle = json.loads(tosac("inspect", tmp_path / "bundle", "--json"))
    entries = (tmp_path / "bundle/kernels.ptx").read_text().split(".entry ")[1:]
    code = {entry.split("(")[0]: entry for entry in entries}

    products = {"contract": 1, "attention": 2}
    matmuls = [it for it in bundle["kernels"] if it["schedule"].startswith(tuple(products))]
    count = sum(products[kernel["schedule"].split(",")[0]] for kernel in matmuls)
    assert count == case.model.read_text().count("tosa.matmul")
    assert all(f".f32.{element}.{element}.f32" in code[kernel["name"]] for kernel in matmuls)
    assert {weight["element"] for weight in bundle["weights"]} - {"i1"} == {element}


@pytest.mark.parametrize("arch", ["sm_80", "sm_90a"])
@pytest.mark.parametrize(
    "text",
    [
        workloads.matmul(16, 1024, 2048, "f16"),
        workloads.matmul(128, 2048, 1024, "f16"),
        workloads.convolution(8, 28, 64, "f16"),
        workloads.attention(8, 4096, 128, "f16", queries=4),
    ],
    ids=["skinny", "few tiles", "convolution", "decode"],
)
def test_split_and_swizzled_main_loops_have_no_conflicts(profile, text, arch):
    accesses = [it for it in lines(profile(text, "--arch", arch), "") if it["in_main_loop"]]
    assert sum(it["shared_accesses"] for it in accesses) > 0
    assert sum(it["bank_conflicts"] for it in accesses) == 0
