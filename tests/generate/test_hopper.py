"""Kernels for sm_90a, with TMA, barriers in shared memory and wgmma."""

import itertools
import json
import re

import pytest

import tosa_operations as op
from schedules import HOPPER, check_each, schedules, tune
from test_attention import MASKS, band, expect_attention, heads, uniform
from test_factors import weight
from tosa_program import Program
from tosac_tools import workloads
from tosac_tools.program import TosacError, run_files, tosac, write_program
from tosac_tools.testing import require_tool
from tosac_tools.tools import assemble


@pytest.fixture
def p():
    return Program()


def matrix(p, element, batches, rows, columns, turned):
    if not turned:
        return p.random(element, batches, rows, columns)
    return op.transpose(p.random(element, batches, columns, rows), 0, 2, 1)


@pytest.mark.parametrize("element", ["f16", "bf16"])
@pytest.mark.sampled(1)
def test_each_transposition_with_ragged_edges(p, element, tmp_path):
    for left, right in itertools.product([False, True], repeat=2):
        x, y = matrix(p, element, 2, 136, 328, left), matrix(p, element, 2, 328, 72, right)
        p.expect(op.matmul(x, y))
    tiles = ["128x64x64 tiles, 3", "64x128x128 tiles, 3"]
    check_each(p, tmp_path, [f"contract, {it} stages, TMA and wgmma" for it in tiles], *HOPPER)


@pytest.mark.parametrize("depth", [64, 200, 448])
@pytest.mark.sampled(1)
def test_persistent_workgroups_take_several_tiles(p, depth, tmp_path):
    """sim has five processors, and here are 12 tiles or more, in a band that is not whole."""
    x, y = p.random("f16", 1, 2100, depth, reach=2), matrix(p, "f16", 1, depth, 330, True)
    p.expect(op.cast(op.matmul(x, y), "f16"))
    tiles = ["128x256x64 tiles, 4", "64x64x128 tiles, 4"]
    names = [f"contract, {it} stages, TMA and wgmma, persistent" for it in tiles]
    check_each(p, tmp_path, names, *HOPPER)


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.sampled(1)
def test_a_cluster_shares_its_right_operand(p, turned, tmp_path):
    """With an odd number of tiles down, one workgroup has no rows."""
    x, y = p.random("f16", 2, 600, 456, reach=2), matrix(p, "f16", 2, 456, 200, turned)
    p.expect(op.matmul(x, y))
    forms = [
        "128x64x64 tiles, 3 stages, TMA and wgmma",
        "128x256x64 tiles, 4 stages, TMA and wgmma, persistent",
    ]
    check_each(p, tmp_path, [f"contract, {it}, clusters of 2" for it in forms], *HOPPER)
    report = assemble(
        require_tool("ptxas"), (tmp_path / "bundle/kernels.ptx").read_text(), "sm_90a"
    )
    assert "0 bytes spill stores" in report and "serialized" not in report


def test_sim_notices_a_rank_in_a_descriptor(p, tmp_path):
    p.expect(op.matmul(p.random("f16", 1, 256, 64), p.random("f16", 1, 64, 128)))
    name = "contract, 128x128x64 tiles, 3 stages, TMA and wgmma, clusters of 2"
    check_each(p, tmp_path, [name], *HOPPER)
    file = tmp_path / "bundle/kernels.ptx"
    file.write_text(file.read_text().replace(", 16383;", ", -1;"))
    file = tmp_path / "bundle/manifest.json"
    fields = json.loads(file.read_text()).items()
    file.write_text(json.dumps({name: it for name, it in fields if "checksum" not in name}))
    with pytest.raises(TosacError, match=r"block \[1, 0, 0\]"):
        tosac("run", tmp_path / "bundle", "--device", "sim")


def test_a_short_kernel_waits_first_and_caches_only_constants(p, tmp_path):
    x = op.add(p.random("f32", 40, 64), weight(p, "f32", 40, 64))
    p.expect(op.reduce("sum", x, 1))
    write_program(tmp_path, p.text(), [])
    schedules(tmp_path, *HOPPER)
    (kernel,) = json.loads((tmp_path / "bundle/manifest.json").read_text())["kernels"]
    before, _, after = (
        (tmp_path / "bundle/kernels.ptx").read_text().partition("griddepcontrol.wait;")
    )
    assert kernel["starts_early"] and not re.search(r"(ld|st)\.global(?!\.nc)", before)
    loads = re.findall(r"ld\.global(\.nc)?", before + after)
    assert loads.count(".nc") == loads.count("") > 0
    p.check_once(HOPPER, dynamic=False)
    model, _ = write_program(tmp_path, workloads.softmax(32768, 2048), [])
    assert "griddepcontrol" not in tosac(model, *HOPPER)


def test_slices_shared_weights_and_epilogues(p, tmp_path):
    x = op.sliced(p.random("f16", 3, 70, 200), (0, 0, 64), (3, 70, 64))
    product = op.matmul(x, op.tile(weight(p, "f16", 1, 64, 88), (3, 1, 1)), element="f32")
    p.expect(op.cast(op.clamp(op.add(product, p.random("f32", 1, 1, 88)), 0, 99), "f16"))
    p.expect(op.transpose(op.matmul(*(p.random("f16", 1, 72, 72) for _ in range(2))), 0, 2, 1))
    check_each(p, tmp_path, ["contract, 64x64x64 tiles, 3 stages, TMA and wgmma"], *HOPPER)


def test_operands_that_tma_cannot_copy(p, tmp_path):
    """An image with padding, and rows that are not aligned."""
    image, filters = p.random("f16", 2, 9, 11, 24, reach=2), weight(p, "f16", 72, 3, 3, 24)
    p.expect(op.convolve(image, filters, p.random("f16", 72), [1, 1], [1, 1, 1, 1], [1, 1]))
    p.expect(op.matmul(p.random("f16", 1, 70, 330), p.random("f16", 1, 330, 66)))
    names = [f"contract, {it} stages, wgmma" for it in ("128x64x64 tiles, 3", "64x64x128 tiles, 4")]
    check_each(p, tmp_path, names, *HOPPER)


def on_warpgroups(width, *forms):
    depth = -(-width // 64) * 64
    return [
        f"attention, {queries} queries by {keys} keys, {depth} deep, {depth} wide, {stages} stages,"
        " TMA and wgmma"
        for queries, keys, stages in forms
    ]


@pytest.mark.parametrize("element", ["f16", "bf16"])
@pytest.mark.parametrize("width", [64, 80])
@pytest.mark.sampled(1)
def test_attention_with_ragged_ends_and_bands(p, element, width, tmp_path):
    expect_attention(*heads(p, element, 2, 150, 57, width))
    for least in (-999, -70):
        shown = band(300, 300, least, 0)
        expect_attention(
            *heads(p, element, 1, 300, 300, width), lambda x, it=shown: MASKS["add"](x, it)
        )
    check_each(p, tmp_path, on_warpgroups(width, (128, 128, 2), (64, 64, 3)), *HOPPER)


def test_attention_on_wide_heads_reads_its_queries_from_shared_memory(p, tmp_path):
    expect_attention(*heads(p, "f16", 1, 140, 200, 256))
    check_each(p, tmp_path, on_warpgroups(256, (128, 64, 2)), *HOPPER)


def test_attention_on_heads_between_the_lines_of_a_projection(p, tmp_path):
    packed = uniform(p, "f16", 2, 130, 8, 64)

    def part(first, count):
        own = op.transpose(op.sliced(packed, (0, 0, first, 0), (2, 130, count, 64)), 0, 2, 1, 3)
        spread = op.tile(op.reshape(own, 2, count, 1, 130, 64), (1, 1, 4 // count, 1, 1))
        return op.reshape(spread, 8, 130, 64)

    bias = p.argument("f32", p.rng.uniform(-2, 2, (1, 130, 130)))
    expect_attention(part(0, 4), part(4, 2), part(6, 2), lambda x: op.add(x, bias))
    q, k, v = (uniform(p, "f16", *shape) for shape in [(1, 70, 64), (1, 64, 200), (1, 64, 200)])
    expect_attention(q, op.transpose(k, 0, 2, 1), op.transpose(v, 0, 2, 1))
    check_each(p, tmp_path, on_warpgroups(64, (128, 64, 2)), *HOPPER)


@pytest.mark.parametrize("width", [64, 128, 256])
def test_ptxas_keeps_attention_in_registers_and_in_the_background(p, width, tmp_path):
    expect_attention(*heads(p, "f16", 3, 17, 17, width))
    model, _ = write_program(tmp_path, p.text().replace("<3x", "<32x").replace("x17", "x4096"), [])
    ptx = tosac(model, *HOPPER)
    report = assemble(require_tool("ptxas"), ptx, "sm_90a")
    assert "wgmma" in ptx and "0 bytes spill stores" in report and "serialized" not in report


def test_a_tuning_file_for_the_same_gpu_still_applies(p, tmp_path):
    p.expect(op.matmul(p.random("f16", 1, 130, 400), p.random("f16", 1, 400, 264)))
    file, lines = tune(p, tmp_path, "--arch", "sm_90")
    tuning, names = json.loads(file.read_text()), [line.split(": ")[1] for line in lines]
    # With sm_90a's room, its padded twin fits too.
    assert any(name.endswith("swizzled") for name in names)
    for name in names:
        wishes = dict.fromkeys(tuning["schedules"], name)
        file.write_text(json.dumps(tuning | {"schedules": wishes}))
        assert schedules(tmp_path, *HOPPER, "--tuning", file) == [name]


def test_one_bundle_takes_any_number_of_rows(p, tmp_path):
    y = weight(p, "f16", 1, 128, 64)
    p.expect(op.matmul(p.random("f16", 1, 77, 128), y))
    model, _ = write_program(tmp_path, p.text().replace("<1x77x", "<1x?x"), [])
    tosac(model, *HOPPER, "-o", tmp_path / "bundle")
    assert "wgmma" in (tmp_path / "bundle/kernels.ptx").read_text()
    for rows in (1, 200, 9000):
        x = p.random("f16", 1, rows, 128)
        _, inputs = write_program(tmp_path, "", [x.array])
        assert (
            run_files(tmp_path / "bundle", inputs, "--device", "sim")[0] == x.data @ y.data
        ).all()


def test_every_schedule_agrees_with_the_others(p, tmp_path):
    p.expect(op.matmul(p.random("f16", 1, 130, 400), p.random("f16", 1, 400, 264)))
    _, lines = tune(p, tmp_path, *HOPPER)
    assert all(line.endswith(" ms") for line in lines)
    assert 0 < sum("wgmma" in line for line in lines) < len(lines)


@pytest.mark.parametrize("size", [1024, 4096])
def test_ptxas_neither_spills_nor_serializes_and_sm_90_stays_plain(size, tmp_path):
    model, _ = write_program(tmp_path, workloads.matmul(size, size, size, "f16"), [])
    ptx = tosac(model, *HOPPER)
    report = assemble(require_tool("ptxas"), ptx, "sm_90a")
    assert "wgmma" in ptx and "wgmma" not in tosac(model, "--arch", "sm_90")
    assert "0 bytes spill stores" in report and "serialized" not in report


def test_a_map_that_leaves_its_tensor_is_refused(tmp_path):
    write_program(tmp_path, workloads.matmul(1024, 1024, 1024, "f16"), [])
    schedules(tmp_path, *HOPPER)
    file = tmp_path / "bundle/manifest.json"
    manifest = json.loads(file.read_text())
    manifest["kernels"][0]["tensor_maps"][0]["offset"] = 8
    file.write_text(json.dumps(manifest))
    with pytest.raises(TosacError, match="leaves its binding"):
        tosac("inspect", tmp_path / "bundle")


@pytest.mark.parametrize("rows", [128, 512, 4096])
@pytest.mark.parametrize("is_gated", [False, True])
def test_ptxas_has_registers_for_an_epilogue(p, rows, is_gated, tmp_path):
    x = p.random("f16", 1, 3, 5)
    gate, up = (op.matmul(x, p.random("f16", 1, 5, 7), element="f32") for _ in range(2))
    other = up if is_gated else op.cast(p.random("f16", 1, 3, 7), "f32")
    p.expect(op.cast(op.mul(op.mul(gate, op.apply("sigmoid", gate)), other), "f16"))
    sizes = {"3": str(rows), "5": "2048", "7": "4096"}
    text = re.sub(r"(?<=x)[357](?=x)", lambda it: sizes[it[0]], p.text())
    ptx = tosac(write_program(tmp_path, text, [])[0], *HOPPER)
    report = assemble(require_tool("ptxas"), ptx, "sm_90a")
    assert "wgmma" in ptx and "Performance Loss" not in report
    assert set(re.findall(r"(\d+) bytes spill stores", report)) == {"0"}
