"""`tosac report`: the command, and the figures that its page holds."""

import json
import re
import subprocess

import numpy as np
import pytest

import tosa_operations as op
from reports import data_of, layers, model_of, report
from test_attention import attend, heads, softmax
from test_scatter_and_fft import scatter
from tosa_control_flow import cond_if, while_loop
from tosa_program import Program
from tosac_tools import ROOT
from tosac_tools.program import TosacError, tosac
from tosac_tools.tools import is_full_run, llvm_tool, tosac_path

CASES = ROOT / "tests/cases"
MLP = ROOT / "examples/mlp.mlir"
SAMPLE = ("gpt_block_f16", "tfl_int8_cnn", "tfl_while_rnn", "linalg_mlp_dynamic_batch")
MODELS = [
    path
    for path in sorted(CASES.glob("*/*/model.mlir"))
    if is_full_run() or path.parent.name in SAMPLE
]


@pytest.fixture
def p():
    return Program()


def launches(data):
    return [site for site in data["sites"] if site["kind"] == "launch"]


def names(data, site):
    return [
        data["operations"][number]["name"].removeprefix("tosa.") for number in site["operations"]
    ]


def fates(data):
    listed = [(each["name"].removeprefix("tosa."), each["fate"]) for each in data["operations"]]
    return [pair for pair in listed if pair[1] not in ("input", "output", "constant")]


def cost(site):
    """FLOPs, operations on integers, bytes read and bytes written."""
    work, tensors = site["work"], site["tensors"]
    moved = [
        sum(it["bytes"] for it in tensors if it["is_written"] == side) for side in (False, True)
    ]
    return work["flops"], work["integer_operations"], *moved


def product(p, element="f32"):
    return op.matmul(p.random(element, 3, 20, 50), p.random(element, 3, 50, 30))


def convolution(p):
    x, weight, bias = p.random("f32", 2, 9, 9, 4), p.random("f32", 8, 3, 3, 4), p.random("f32", 8)
    return op.convolve(x, weight, bias, [2, 2], [1, 1, 1, 1], [1, 1])


def joined(p):
    return op.concat([op.apply("exp", p.random("f32", 5, 7)), p.random("f32", 5, 100)], 1)


def windows_of_a_slice(p):
    part = op.sliced(p.random("f32", 1, 9, 9, 40), [0, 0, 0, 8], [1, 9, 9, 4])
    return op.max_pool(part, [3, 3], [1, 1], [0, 0, 0, 0])


def slice_read_twice(p):
    part = op.sliced(p.random("f32", 6, 50), [0, 10], [6, 8])
    return op.add(part, op.reverse(part, 1))


def scattered(p):
    rows = p.argument("i32", [[4, 1]])
    return scatter(p.random("f32", 1, 90, 8), rows, p.random("f32", 1, 2, 8))


COSTS = {
    "product": (product, (2 * 3 * 20 * 30 * 50, 0, 4 * 3 * 50 * (20 + 30), 4 * 3 * 20 * 30)),
    "int8 product": (
        lambda p: product(p, "i8"),
        (0, 2 * 3 * 20 * 30 * 50, 3 * 50 * (20 + 30), 4 * 3 * 20 * 30),
    ),
    "one row": (
        lambda p: op.matmul(p.random("f16", 1, 1, 64), p.random("f16", 1, 64, 40)),
        (2 * 64 * 40, 0, 2 * 64 * 41, 4 * 40),
    ),
    # 2 * 5 * 5 * 8 results, each of 36 products and a bias.
    "convolution": (convolution, (400 * (2 * 36 + 1), 0, 4 * (648 + 288 + 8), 4 * 400)),
    "sum": (lambda p: op.reduce("sum", p.random("f32", 6, 70), 1), (420, 0, 4 * 420, 4 * 6)),
    "broadcast": (
        lambda p: op.add(p.random("f32", 6, 70), p.random("f32", 1, 70)),
        (420, 0, 4 * 490, 4 * 420),
    ),
    "slice": (
        lambda p: op.apply("exp", op.sliced(p.random("f32", 50, 40), [3, 0], [2, 40])),
        (80, 0, 4 * 80, 4 * 80),
    ),
    "windows of a slice": (windows_of_a_slice, (7 * 7 * 4 * 9, 0, 4 * 9 * 9 * 4, 4 * 7 * 7 * 4)),
    "slice read twice": (slice_read_twice, (48, 0, 4 * 48, 4 * 48)),
    "concatenation": (joined, (35, 0, 4 * 535, 4 * 535)),
    "scatter": (scattered, (0, 0, 4 * (2 + 16), 4 * 16)),
    # Two products; for each score a scale, a maximum, a difference, a power and a sum; a division.
    "attention": (
        lambda p: attend(*heads(p, "f32", 2, 40, 48, 32)),
        (2 * 40 * 48 * (4 * 32 + 5) + 2 * 40 * 32, 0, 4 * 2 * 32 * (40 + 48 + 48), 4 * 2 * 40 * 32),
    ),
}


@pytest.mark.parametrize("kind", COSTS)
def test_work_and_bytes_follow_from_the_shapes(p, tmp_path, kind):
    make, wanted = COSTS[kind]
    p.expect(make(p))
    assert [cost(site) for site in launches(report(p, tmp_path))] == [wanted]


def test_a_gather_reads_only_its_rows(p, tmp_path):
    p.expect(op.gather(p.random("f32", 1, 5000, 16), p.argument("i32", [[7, 0, 33]])))
    (site,) = launches(report(p, tmp_path))
    assert cost(site)[2:] == (4 * (3 + 3 * 16), 4 * 3 * 16)


def test_each_piece_of_a_concatenation_counts_alone(p, tmp_path):
    x = p.random("f32", 1, 16, 8)
    p.expect(op.concat([op.matmul(x, p.random("f32", 1, 8, width)) for width in (32, 64)], 2))
    wanted = [(2 * 16 * 8 * n, 0, 4 * 8 * (16 + n), 4 * 16 * n) for n in (32, 64)]
    assert [cost(site) for site in launches(report(p, tmp_path))] == wanted


def test_dynamic_sizes_are_shown_at_stated_values(tmp_path):
    text = """func.func @main(%x: tensor<?x6xf32>, %y: tensor<?x6xf32>) -> tensor<?x6xf32> {
      %0 = tosa.concat %x, %y {axis = 0 : i32}
        : (tensor<?x6xf32>, tensor<?x6xf32>) -> tensor<?x6xf32>
      %1 = tosa.exp %0 : (tensor<?x6xf32>) -> tensor<?x6xf32>
      return %1 : tensor<?x6xf32>
    }"""
    data = report(text, tmp_path, "--at", "1:0=100")
    sizes = [(it["input"], it["axis"], it["size"]) for it in data["dimensions"]]
    assert sizes == [(0, 0, 8), (1, 0, 100)]
    assert [cost(site) for site in launches(data)] == [(648, 0, 4 * 648, 4 * 648)]
    for sizes, count in [(["0:0=0"], 48), (["0:0=0", "1:0=0"], 0)]:
        data = report(text, tmp_path, *(word for size in sizes for word in ("--at", size)))
        assert [cost(site) for site in launches(data)] == [(count, 0, 4 * count, 4 * count)]
    for wrong, why in [("0:1=3", "it is 6"), ("2:0=3", "does not exist")]:
        with pytest.raises(TosacError, match=why) as refusal:
            report(text, tmp_path, "--at", wrong)
        assert refusal.value.status == 2


def test_each_operation_has_its_fate(p, tmp_path):
    x = p.random("f32", 4, 8)
    scale = op.apply("sigmoid", p.constant("f32", np.arange(8.0)[None]))
    single = op.apply("tanh", p.constant("f32", [[0.5]]))
    first, again = (op.reduce("sum", x, 1) for _ in range(2))
    y = op.mul(op.sub(op.mul(op.add(x, first), scale), again), single)
    p.expect(op.transpose(y, 1, 0))
    text = p.text().replace(
        "  return", f"  %unused = tosa.log {x.name} : ({x.type}) -> {x.type}\nreturn"
    )
    data = report(text, tmp_path)
    assert fates(data) == [
        ("sigmoid", "folded"),
        ("tanh", "folded"),
        ("reduce_sum", "computed"),
        ("reduce_sum", "removed"),
        *[(name, "computed") for name in ("add", "mul", "sub", "mul")],
        ("transpose", "index"),
        ("log", "removed"),
    ]
    members = [name for site in launches(data) for name in names(data, site)]
    assert members == ["reduce_sum", "add", "mul", "sub", "mul", "transpose"]
    alone = report(text, tmp_path, "--no-fusion")
    assert [names(alone, site) for site in launches(alone)][-7:] == [
        [name] for name in ("reduce_sum", "reduce_sum", "add", "mul", "sub", "mul", "transpose")
    ]


def test_launches_of_one_kernel_have_their_own_operations(tmp_path):
    data = report(layers(3), tmp_path)
    lines = (tmp_path / "model.mlir").read_text().splitlines()
    assert [site["kernel"] for site in data["sites"]] == [0, 1] * 3
    members = [number for site in data["sites"] for number in site["operations"]]
    assert len(members) == 27 and members == sorted(set(members))
    listed = data["stages"][0]["text"].splitlines()
    for operation in (data["operations"][number] for number in members):
        line, column = operation["place"]
        assert lines[line - 1][column - 1 :].startswith(operation["name"])
        assert f"= {operation['name']} " in listed[operation["listed_at"] - 1]


@pytest.mark.parametrize("precision", ["full", "half"])
def test_attention_keeps_its_operations_from_its_neighbours(p, tmp_path, precision):
    q, k, v = heads(p, "f32", 2, 40, 48, 32)
    result = attend(q, k, op.reverse(v, 1))
    p.expect(op.matmul(op.reshape(result, 1, 80, 32), p.random("f32", 1, 32, 16)))
    data = report(p, tmp_path, "--precision", precision)
    (attention,) = (it for it in launches(data) if {"reverse", "exp"} & set(names(data, it)))
    assert len(attention["work"]["products"]) == 2
    assert {"reverse", "exp", "reduce_max"} < set(names(data, attention))
    assert names(data, launches(data)[-1]) == ["reshape", "matmul"]


def test_the_scaling_of_queries_is_part_of_attention(p, tmp_path):
    q, k, v = heads(p, "f32", 2, 40, 48, 32)
    q = op.mul(op.reverse(q, 1), p.constant("f32", [[[0.25]]]))
    p.expect(op.matmul(softmax(op.matmul(q, op.transpose(k, 0, 2, 1))), v))
    data = report(p, tmp_path)
    (site,) = launches(data)
    assert names(data, site) == [name for name, _ in fates(data)]


def test_a_function_that_is_inlined_twice_has_its_operations_twice(tmp_path):
    ty = "tensor<1x8x8xf32>"
    text = f"""func.func private @square(%x: {ty}) -> {ty} {{
      %z = "tosa.const"() <{{values = dense<0.0> : tensor<1xf32>}}> : () -> tensor<1xf32>
      %0 = tosa.matmul %x, %x, %z, %z : ({ty}, {ty}, tensor<1xf32>, tensor<1xf32>) -> {ty}
      return %0 : {ty}
    }}
    func.func @main(%x: {ty}) -> {ty} {{
      %0 = call @square(%x) : ({ty}) -> {ty}
      %1 = call @square(%0) : ({ty}) -> {ty}
      return %1 : {ty}
    }}"""
    data = report(text, tmp_path)
    (first,), (second,) = (site["operations"] for site in data["sites"])
    assert first != second and first in data["operations"][second]["operands"]
    assert [data["operations"][number]["place"][0] for number in (first, second)] == [3, 3]


def test_a_long_chain_loses_no_operation(p, tmp_path):
    x = p.random("f32", 64)
    for _ in range(75):
        x = op.apply("floor", op.apply("abs", x))
    p.expect(x)
    data = report(p, tmp_path)
    assert [len(site["operations"]) for site in data["sites"]] == [150]
    assert {fate for _, fate in fates(data)} == {"computed"}


def test_loops_and_branches_hold_their_launches(p, tmp_path):
    flag, limit = p.argument("i1", True), p.argument("i32", 3)

    def body(i, x):
        sides = [lambda name=name: [op.apply(name, x)] for name in ("tanh", "sin")]
        return [op.add(i, p.constant("i32", 1)), *cond_if(flag, *sides)]

    start = [p.constant("i32", 0), p.random("f32", 40)]
    p.expect(while_loop(start, lambda i, _: op.apply("greater", limit, i), body)[1])
    data = report(p, tmp_path)

    def outline(steps):
        for step in steps:
            if step["kind"] != "site":
                name = data["operations"][step["operation"]]["name"]
                yield step["kind"], name, *(list(outline(region)) for region in step["regions"])
            elif (site := data["sites"][step["site"]])["kind"] == "launch":
                yield from names(data, site)

    branch = ("branch", "tosa.cond_if", ["tanh"], ["sin"])
    assert list(outline(data["program"])) == [("loop", "tosa.while_loop", [], [branch])]
    assert {("greater", "host"), ("add", "host")} < set(fates(data))


@pytest.mark.parametrize("model", MODELS, ids=lambda path: path.parent.name)
def test_a_report_agrees_with_the_bundle(model, tmp_path):
    data = report(model, tmp_path, "--target", "cuda")
    tosac(model, "--target", "cuda", "-o", tmp_path / "bundle")
    bundle = json.loads(tosac("inspect", tmp_path / "bundle", "--json"))
    assert len(data["sites"]) == bundle["launch_count"]
    assert data["weight_bytes"] == bundle["weight_bytes"]
    assert bundle["workspace_bytes"] in (None, data["workspace_bytes"])
    for file in data["files"]:
        assert file["text"] == (tmp_path / "bundle" / file["name"]).read_text()
    for kernel, wanted in zip(data["kernels"], bundle["kernels"], strict=True):
        assert f"{kernel['generator']}, {kernel['schedule']}" == wanted["schedule"]

    placed = {number for site in launches(data) for number in site["operations"]}
    for number, operation in enumerate(data["operations"]):
        if operation["fate"] != "control":
            assert (number in placed) == (operation["fate"] in ("computed", "index")), operation

    blocks = data["allocations"]
    assert bool(blocks) == bool(data["workspace_bytes"])
    for position, a in enumerate(blocks):
        assert a["first"] <= a["last"] < len(data["sites"])
        assert a["offset"] + a["bytes"] <= data["workspace_bytes"]
        for b in blocks[:position]:
            apart = (
                a["offset"] >= b["offset"] + b["bytes"] or b["offset"] >= a["offset"] + a["bytes"]
            )
            assert apart or b["last"] < a["first"], (a, b)


def test_the_workspace_shows_when_each_tensor_is_live(tmp_path):
    data = report(layers(2), tmp_path)
    lives = [(it["first"], it["last"], it["bytes"]) for it in data["allocations"]]
    assert lives == [(0, 1, 512), (1, 2, 512), (2, 3, 512)]


@pytest.mark.parametrize("name", ["cnn_bn_pool", "gpt_block_f16"])
def test_bytes_agree_with_what_sim_counts(name, tmp_path):
    model = CASES / "models" / name / "model.mlir"
    data = report(model, tmp_path)
    tosac("run", model, "--device", "sim", "--profile", tmp_path / "profile.json")
    for number, real in enumerate(json.loads((tmp_path / "profile.json").read_text())["kernels"]):
        costs = [cost(site) for site in launches(data) if site["kernel"] == number]
        assert sum(written for *_, written in costs) == real["global_bytes_written"]
        assert 0 < sum(read for *_, read, _ in costs) <= real["global_bytes_read"]


@pytest.mark.parametrize("target", ["ptx", "cuda", "hip", "metal", "spirv", "wgsl", "glsl", "hlsl"])
def test_each_kernel_has_its_own_code(tmp_path, target):
    data = report(MLP, tmp_path, "--target", target)
    printed = tosac(MLP, "--target", target)
    kernels = data["kernels"]
    for kernel, other in zip(kernels, reversed(kernels), strict=True):
        lines = data["files"][kernel["code"]["file"]]["text"].splitlines()
        code = "\n".join(lines[kernel["code"]["first"] - 1 : kernel["code"]["last"]])
        assert kernel["name"] in code and other["name"] not in code
        assert code in printed and code.count("{") == code.count("}") > 0


def test_the_stages_are_those_of_emit_without_weights(p, tmp_path):
    x = p.random("f32", 1, 4, 3)
    small, big = np.full((1, 3, 4), 1234.5), np.full((1, 4, 300), 8765.25)
    small[0, 0, 0] = big[0, 0, 0] = 1
    p.expect(
        op.reshape(
            op.matmul(op.matmul(x, p.constant("f32", small)), p.constant("f32", big)), 2, 600
        )
    )
    secret = "0123456789abcdef" * 20
    attributes = f'a.b = dense<[4321, 7]> : tensor<2xi32>, a.c = "{secret}"'
    text = f"module attributes {{{attributes}}} {{{p.text()}}}"
    stages = report(text, tmp_path)["stages"]
    page = (tmp_path / "report.html").read_text()
    assert [stage["name"] for stage in stages] == ["tosa", "linalg", "fused", "gpu"]
    assert "1.2345" in tosac(tmp_path / "model.mlir", "--emit", "tosa")
    assert not re.search("1.?2345|8.?76525|00509A44|00F50846|4321, 7|0123456789abcdef", page, re.I)
    assert "dense<[2, 600]>" in stages[0]["text"]
    for stage in stages:
        emitted = tosac(tmp_path / "model.mlir", "--emit", stage["name"]).splitlines()
        for shown, line in zip(stage["text"].splitlines(), emitted, strict=True):
            assert shown == line or "dense<...>" in shown


def test_times_are_only_measured(tmp_path):
    data = report(MLP, tmp_path)
    assert data["timing"] is None and {it["seconds"] for it in data["kernels"]} == {None}
    for model in (MLP, CASES / "models/mlp_dynamic_batch/model.mlir"):
        data = report(model, tmp_path, "--device", "sim", "--runs", "2")
        assert data["timing"] == {"device": "sim", "is_simulated": True, "runs": 2}
        timed = {number for number, it in enumerate(data["kernels"]) if it["seconds"]}
        assert timed == {site["kernel"] for site in launches(data)}


def test_the_page_is_the_same_every_time_and_anywhere(tmp_path):
    page = tosac("report", MLP)
    (tmp_path / "mlp.mlir").write_bytes(MLP.read_bytes())
    report(tmp_path / "mlp.mlir", tmp_path)
    assert (tmp_path / "report.html").read_text() == page
    piped = subprocess.run(
        [tosac_path(), "report", "-"], input=MLP.read_bytes(), capture_output=True
    )
    assert data_of(piped.stdout.decode()) == data_of(page) | {"file": "<stdin>"}


def test_bytecode_gives_the_same_launches(tmp_path):
    model = tmp_path / "mlp.mlirbc"
    subprocess.run([llvm_tool("mlir-opt"), MLP, "--emit-bytecode", "-o", model], check=True)
    data, wanted = report(model, tmp_path), report(MLP, tmp_path)
    assert data["sites"] == wanted["sites"] and fates(data) == fates(wanted)
    (product,) = (each for each in data["operations"] if each["name"] == "tosa.matmul")
    assert "mlp.mlir:15:14" in product["origin"] and "no lines" in data["notes"][0]


def test_a_refusal_loses_nothing(tmp_path):
    page, broken = tmp_path / "report.html", model_of("func.func @main(", tmp_path)
    page.write_text("earlier")
    tosac(MLP, "-o", tmp_path / "bundle")
    for words, status, why in [
        ([broken, "-o", page], 1, r"model\.mlir:1:\d+: error"),
        ([tmp_path / "bundle", "-o", page], 1, "is a bundle"),
        ([MLP, "-o", page, "--device", "sim", "--target", "spirv"], 1, "spirv"),
        ([MLP, "-o", page, "--runs", "3"], 2, "--device"),
        ([MLP, "-o", tmp_path], 1, "cannot write"),
        ([page, "-o", page], 2, "would replace"),
    ]:
        with pytest.raises(TosacError, match=why) as refusal:
            tosac("report", *words)
        assert refusal.value.status == status
    assert page.read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "bundle",
        "model.mlir",
        "report.html",
    ]


def test_a_variable_is_named_and_its_first_value_left_out(tmp_path):
    ty = "tensor<3xf32>"
    text = f"""tosa.variable @total = dense<[1234.5, 2.0, 3.0]> : {ty}
    func.func @main(%x: {ty}) -> {ty} {{
      %0 = tosa.variable_read @total : {ty}
      %1 = tosa.add %0, %x : ({ty}, {ty}) -> {ty}
      tosa.variable_write @total, %1 : {ty}
      return %1 : {ty}
    }}"""
    data = report(text, tmp_path)
    (site,) = launches(data)
    assert {it["role"] for it in site["tensors"]} == {"variable 0", "input 0", "output 0"}
    assert [fate for _, fate in fates(data)] == ["variable", "computed", "variable"]
    assert not re.search(r"1\.?2345", (tmp_path / "report.html").read_text())
