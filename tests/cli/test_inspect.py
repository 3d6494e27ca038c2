"""`tosac inspect` on bundles of each kind, and on shaders that glslang compiled."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from spirv_files import (
    NAMES,
    assemble,
    bytes_of,
    compile_bundle,
    disassemble,
    glslang,
    refusal,
    spirv_bundle,
    words_of,
)
from tosac_tools import tools
from tosac_tools.program import tosac
from tosac_tools.testing import require_tool


def kernel_of(path, *flags):
    (kernel,) = json.loads(tosac("inspect", path, "--json", *flags))["kernels"]
    return kernel


def columns(entries, *keys):
    return [tuple(entry[key] for key in keys) for entry in entries]


def rows(path, *flags):
    """The cells in each line of the tables."""
    return [re.split(r"  +", line.strip()) for line in tosac("inspect", path, *flags).splitlines()]


def constants(*settings):
    return [word for setting in settings for word in ("--constant", setting)]


@pytest.mark.parametrize("vulkan", ["1.0", "1.3"])
def test_resources_of_every_kind(tmp_path, vulkan):
    kernel = kernel_of(glslang("resources", tmp_path, vulkan=vulkan))
    assert (kernel["name"], kernel["workgroup_size"]) == ("main", [8, 8, 1])
    keys = ("set", "binding", "name", "kind", "count", "access", "address_space", "bytes")
    assert columns(kernel["bindings"], *keys) == [
        (0, 0, "Scene", "uniform_buffer", 1, "read", "uniform", 96),
        (0, 1, "picture", "storage_image", 1, "write", "uniform_constant", None),
        (0, 2, "layers", "combined_image_sampler", 4, "read", "uniform_constant", None),
        (0, 3, "table", "uniform_texel_buffer", 1, "read", "uniform_constant", None),
        (1, 0, "counters", "storage_buffer", 2, "read_write", "storage", 4),
        (1, 5, "idle", "storage_buffer", 1, "read", "storage", 0),
    ]
    member = ("name", "type", "offset", "bytes")
    assert columns(kernel["bindings"][0]["members"], *member) == [
        ("turn", "mat2x3<f32>", 0, 48),
        ("lights", "[Light; 3]", 48, 48),
    ]
    (push,) = kernel["push_constants"]
    assert (push["name"], push["bytes"]) == ("push", 12)
    assert columns(push["members"], *member) == [
        ("origin", "vec2<u32>", 0, 8),
        ("gain", "f32", 8, 4),
    ]


@pytest.mark.parametrize("vulkan", ["1.0", "1.3"])
def test_constants_decide_arrays_and_the_workgroup(tmp_path, vulkan):
    path = glslang("specialized", tmp_path, vulkan=vulkan)
    kernel = kernel_of(path)
    assert columns(kernel["specialization_constants"], "id", "name", "type", "default") == [
        (0, "ROWS", "i32", 4),
        (1, "SCALE", "f32", 0.1),
        (2, "WIDE", "bool", False),
        (3, "PAD", "u32", 1),
        (7, None, "u32", 32),
    ]
    assert (kernel["workgroup_size"], kernel["workgroup_size_ids"]) == ([32, 2, 1], [7, None, None])
    assert kernel["constants"] == [{"name": "COLUMNS", "type": "u32", "value": 9}]
    assert kernel["shared_bytes"] == 4 * 9 * 4 + 64 * 16 + 4 * 4
    assert columns(kernel["bindings"], "bytes", "stride") == [(0, 4), (16, 16)]

    kernel = kernel_of(path, *constants("ROWS=6", "2=true", "7=10", "SCALE=-inf"))
    values = columns(kernel["specialization_constants"], "default", "value")
    assert values == [(4, 6), (0.1, "-inf"), (False, True), (1, 1), (32, 10)]
    assert kernel["workgroup_size"] == [10, 2, 1]
    assert sorted(columns(kernel["shared_variables"], "name", "type")) == [
        ("folded", "[i32; 108]"),
        ("partial", "[vec3<f32>; 20]"),
        ("tile", "[[f32; 16]; 6]"),
    ]
    assert kernel["shared_bytes"] == 6 * 16 * 4 + 20 * 16 + 108 * 4


def test_tables_of_a_shader(tmp_path):
    table = rows(glslang("specialized", tmp_path), "--constant", "7=16")
    assert ["kernel main: workgroup 16x2x1, 672 bytes of shared memory"] in table
    assert ["0", "1", "sink", "Sink", "16 + 16 * n", "write", "storage"] in table
    assert [".items", "[vec4<f32>]", "16", "16 * n"] in table
    assert ["-", "7", "u32", "32", "16", "x"] in table


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["rows=1"], "no specialization constant rows; the module has ROWS (id 0), SCALE"),
        (["4=1"], "no specialization constant 4"),
        (["COLUMNS=1"], "no specialization constant COLUMNS"),
        (["ROWS=1.5"], 'ROWS is i32, and cannot be "1.5"'),
        (["ROWS=2147483648"], "cannot be"),
        (["PAD=-1"], "cannot be"),
        (["WIDE=2"], "cannot be"),
        (["SCALE=1e39"], "cannot be"),
        (["ROWS=2", "0=3"], "given twice"),
        (["ROWS=-3"], "with these constants, an array has -3 elements"),
        (["7=0"], "with these constants"),
    ],
)
def test_wrong_constants_are_refused(tmp_path, settings, message):
    assert message in refusal("inspect", glslang("specialized", tmp_path), *constants(*settings))


def test_flags_that_do_not_apply_are_wrong_usage(tmp_path):
    path = glslang("kernel", tmp_path)
    assert "NAME=VALUE" in refusal("inspect", path, "--constant", "ROWS", status=2)
    assert "needs a bundle" in refusal("inspect", path, "--registers", status=2)
    bundle = compile_bundle(tmp_path)
    assert "not a bundle" in refusal("inspect", bundle, "--constant", "0=1", status=2)


@pytest.mark.parametrize("name", NAMES)
def test_byte_order_and_debug_information_change_nothing(tmp_path, name):
    path = glslang(name, tmp_path)
    expected = kernel_of(path)
    path.write_bytes(bytes_of(words_of(path), ">"))
    assert kernel_of(path) == expected
    assert kernel_of(glslang(name, tmp_path, "-g")) == expected


def test_a_shader_without_names(tmp_path):
    kernel = kernel_of(glslang("specialized", tmp_path, "-g0"), "--constant", "0=2")
    assert columns(kernel["bindings"], "name", "type") == [
        (None, "{[f32]}"),
        (None, "{u32, [vec4<f32>]}"),
    ]
    assert ("[[f32; 9]; 2]",) in columns(kernel["shared_variables"], "type")


def test_only_compute_shaders_are_inspected(tmp_path):
    path = glslang("kernel", tmp_path)
    assemble(disassemble(path).replace("GLCompute", "Vertex"), path)
    assert "unsupported: it has no compute shader" in refusal("inspect", path)


@pytest.mark.parametrize(
    ("target", "space", "block_space"),
    [
        ("ptx", "global", "parameter"),
        ("cuda", "global", "parameter"),
        ("hip", "global", "parameter"),
        ("metal", "device", "constant"),
    ],
)
def test_arguments_of_a_kernel(tmp_path, target, space, block_space):
    bundle = compile_bundle(tmp_path, target)
    kernel = kernel_of(bundle)
    assert columns(kernel["bindings"], "binding", "element", "access", "address_space") == [
        (0, "f32", "read", space),
        (1, "f32", "read", space),
        (2, "f32", "write", space),
    ]
    names = [binding["name"] for binding in kernel["bindings"]]
    signature = (bundle / kernel["file"]).read_text().split(f" {kernel['name']}(\n")[1]
    for name, line in zip(names, signature.splitlines(), strict=False):
        assert re.search(rf" {name}(,| \[\[)", line), (name, line)
    block = kernel["parameter_block"]
    assert (block["binding"], block["address_space"]) == (3, block_space)
    assert block["bytes"] == 4 * len(kernel["parameters"]) > 0
    assert [member["value"] for member in block["members"]] == kernel["parameters"]
    assert columns(kernel["constants"], "weight", "element") == [(0, "f32")]
    assert kernel["specialization_constants"] == []
    assert ["2", names[2], "f32", "256 * arg0[0]", "write", space] in rows(bundle)


def test_json_keeps_all_of_the_manifest(tmp_path):
    bundle = spirv_bundle(tmp_path)
    (written,) = json.loads((bundle / "manifest.json").read_text())["kernels"]
    shown = kernel_of(bundle)
    for binding, more in zip(written.pop("bindings"), shown["bindings"], strict=True):
        assert binding.items() <= more.items()
    assert written.items() <= shown.items()


def test_arguments_of_a_shader(tmp_path):
    bundle = spirv_bundle(tmp_path)
    kernel = kernel_of(bundle)
    assert columns(kernel["bindings"], "name", "binding", "address_space") == [
        ("x", 0, "storage"),
        ("table", None, "physical_storage"),
        ("y", 2, "storage"),
    ]
    members = columns(kernel["parameter_block"]["members"], "offset", "value")
    assert members == [(0, "address of table"), (8, "arg0[0]")]
    table = rows(bundle)
    assert ["3", "parameters", "parameters", "12", "read", "uniform"] in table
    assert ["threads", "0", "i32", "64", "threads in x"] in table


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"main"', '"other"', 'entry point: the manifest has "main", and the module "other"'),
        ("%y Binding 2", "%y Binding 9", "binding 9 of set 0: the manifest has nothing"),
        ("%y DescriptorSet 0", "%y DescriptorSet 1", 'has "y", and the module nothing'),
        ('%y "y"', '%y "z"', 'binding 2: the manifest has "y", and the module "z"'),
        ("OpMemberDecorate %Vectors 0 NonWritable", "", "access to binding 0"),
        ("%Results Block", "%Results Block\nOpDecorate %y NonWritable", "access to binding 2"),
        ("%x4 Binding 0", "%x4 Binding 3", "kind of binding 3"),
        ("%Parameters 1 Offset 8", "%Parameters 1 Offset 12", "has 12, and the module 16"),
        ("%arg0_dim1 SpecId 1", "%arg0_dim1 SpecId 4", "constant 4: the manifest has nothing"),
        ('"arg0_dim1"', '"columns"', "and the module columns: i32 = 5"),
        ("OpSpecConstant %int 5", "OpSpecConstant %int 6", "the module arg0_dim1: i32 = 6"),
        ("OpSpecConstant %uint 64", "OpSpecConstant %uint 32", "64x1x1, and the module 32x1x1"),
        ("%threads %uint_1 %uint_1", "%uint_16 %uint_1 %uint_1", "workgroup's axes"),
        ("OpConstant %uint 16", "OpConstant %uint 17", "shared bytes: the manifest has 64"),
    ],
)
def test_a_module_must_agree_with_its_manifest(tmp_path, old, new, message):
    path = spirv_bundle(tmp_path) / "kernel.spv"
    text = disassemble(path)
    assert old in text
    assemble(text.replace(old, new), path)
    said = refusal("inspect", path.parent)
    assert "kernel.spv: kernel" in said
    assert message in said


def inspect_with_path(bundle, folder):
    """The registers and the notes, with only one folder on PATH."""
    command = [tools.tosac_path(), "inspect", bundle, "--json"]
    environment = os.environ | {"PATH": str(folder)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return json.loads(done.stdout)["kernels"][0]["registers"], done.stderr


def test_ptxas_counts_each_kernels_registers(tmp_path, monkeypatch):
    ptxas = require_tool("ptxas")
    monkeypatch.setenv("PATH", str(ptxas.parent))
    tosac("compile", Path(__file__).parents[2] / "examples/mlp.mlir", "-o", tmp_path / "mlp")
    report = tools.assemble(ptxas, (tmp_path / "mlp/kernels.ptx").read_text(), "sm_80")
    expected = re.findall(r"properties for (\w+).*?Used (\d+) reg", report, re.DOTALL)
    assert len({count for _, count in expected}) > 1
    kernels = json.loads(tosac("inspect", tmp_path / "mlp", "--json"))["kernels"]
    assert {(it["name"], str(it["registers"])) for it in kernels} == set(expected)
    assert f", {expected[0][1]} registers" in tosac("inspect", tmp_path / "mlp")


def test_nvcc_counts_registers(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(require_tool("nvcc").parent), prepend=os.pathsep)
    assert 0 < kernel_of(compile_bundle(tmp_path, "cuda"), "--registers")["registers"] < 256


def test_hipcc_counts_vector_registers(tmp_path, monkeypatch):
    # hipcc is a front for clang, which gets by without ROCm for so small a kernel.
    front = tmp_path / "hipcc"
    flags = "-nogpulib -nogpuinc --no-gpu-bundle-output"
    front.write_text(f'#!/bin/sh\nexec {tools.llvm_tool("clang")} {flags} "$@"\n')
    front.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    bundle = compile_bundle(tmp_path, "hip")
    (bundle / "kernels.hip").write_text(
        f'extern "C" __attribute__((global)) void {kernel_of(bundle)["name"]}() '
        '{ asm volatile("" ::: "v40"); }'
    )
    assert kernel_of(bundle, "--registers")["registers"] == 41


def test_registers_of_a_big_bundle_are_counted_on_request(tmp_path, monkeypatch):
    folder, bundle = require_tool("ptxas").parent, compile_bundle(tmp_path)
    with (bundle / "kernels.ptx").open("a") as code:
        code.write("// padding\n" * 30_000)
    registers, notes = inspect_with_path(bundle, folder)
    assert registers is None
    assert "--registers" in notes
    monkeypatch.setenv("PATH", str(folder))
    assert kernel_of(bundle, "--registers")["registers"] > 0


def test_without_a_tool_there_is_no_count(tmp_path, monkeypatch):
    bundle = compile_bundle(tmp_path)
    assert inspect_with_path(bundle, tmp_path) == (None, "")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "registers" not in tosac("inspect", bundle)
    assert "ptxas is not on PATH" in refusal("inspect", bundle, "--registers")


def test_a_tool_that_fails_costs_only_the_count(tmp_path):
    folder, bundle = require_tool("ptxas").parent, compile_bundle(tmp_path)
    (bundle / "kernels.ptx").write_text("not PTX")
    registers, notes = inspect_with_path(bundle, folder)
    assert registers is None
    assert "ptxas failed" in notes
