"""What real compilers make of big matmuls and attention in source, and how that reads."""

import re
import subprocess
from dataclasses import replace

import pytest

from tosac_tools import workloads
from tosac_tools.program import tosac, write_program
from tosac_tools.sass import amd
from tosac_tools.source_check.compilers import amd_machine_code, clang_as_metal, nvrtc
from tosac_tools.targets import CUDA, GFX90A, GFX942, GFX950, GFX1100, GFX1201, HOPPER, METAL
from tosac_tools.tools import assemble, is_full_run, llvm_tool, tool

NO_SPILLS = "0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads"
AMD_INSTRUCTIONS = {
    GFX90A: {"f16": "32x32x8f16", "bf16": "32x32x8bf16_1k", "f32": "32x32x2f32", "i8": "32x32x8i8"},
    GFX942: {
        "f16": "32x32x8_f16",
        "bf16": "32x32x8_bf16",
        "f32": "32x32x2_f32",
        "i8": "32x32x16_i8",
    },
    GFX950: {
        "f16": "32x32x16_f16",
        "bf16": "32x32x16_bf16",
        "f32": "32x32x2_f32",
        "i8": "32x32x32_i8",
    },
    GFX1100: {"f16": "16x16x16_f16", "bf16": "16x16x16_bf16"},
    GFX1201: {"f16": "16x16x16_f16", "bf16": "16x16x16_bf16"},
}
# An index that is not known keeps the array out of registers.
SPILLING = """extern "C" __global__ void spill(int* data) {
  volatile int own[512];
  for (int i = 0; i < data[0]; ++i) own[data[i] & 511] = i;
  data[threadIdx.x] = own[data[1] & 511];
}"""
# For a linear layer of dynamic M, Triton's shortest loop has tiles that fill under half of the GPU.
BESIDE_TRITON = [it for it in amd.compared() if not re.search("f32|linear.*dyn", it.name)]
halves = pytest.mark.parametrize("element", ["f16", "bf16"])


def matmul(element, chip, folder, side=1024):
    model, _ = write_program(folder, workloads.matmul(side, side, side, element), [])
    return tosac("compile", model, *chip.flags)


def disassembled(source, arch, folder):
    """Its matrix instructions, and how much it keeps in scratch memory or spills."""
    file = folder / "kernels.hsaco"
    file.write_bytes(amd_machine_code(source, arch))
    listing = subprocess.check_output([llvm_tool("llvm-objdump"), "-d", file], text=True)
    notes = subprocess.check_output([llvm_tool("llvm-readelf"), "--notes", file], text=True)
    fields = ("private_segment_fixed_size", "vgpr_spill_count", "sgpr_spill_count")
    spills = {field: int(re.search(rf"\.{field}: *(\d+)", notes)[1]) for field in fields}
    return set(re.findall(r"^\tv_(?:mfma|wmma)_.32_(\w+)", listing, re.MULTILINE)), spills


@pytest.mark.parametrize(
    ("chip", "element"),
    [(chip, it) for chip, all in AMD_INSTRUCTIONS.items() for it in all],
    ids=str,
)
def test_hip_uses_matrix_cores_and_no_scratch(chip, element, tmp_path):
    instructions, spills = disassembled(matmul(element, chip, tmp_path, 4096), chip.arch, tmp_path)
    assert AMD_INSTRUCTIONS[chip][element] in instructions
    assert not any(spills.values()), spills


@pytest.mark.parametrize(("width", "causal"), [(64, False), (128, True)])
@pytest.mark.parametrize("chip", AMD_INSTRUCTIONS, ids=str)
def test_attention_keeps_its_accumulators_in_amds_registers(chip, width, causal, tmp_path):
    model, _ = write_program(tmp_path, workloads.attention(64, 2048, width, "f16", causal), [])
    source = tosac("compile", model, *chip.flags)
    loop = source.partition("For each block of keys")[2].partition("result_tile")[0]
    assert set(re.findall(r"\w+_tile\b", loop)) - {"query_tile"} == {"key_tile", "value_tile"}
    assert loop.count("__syncthreads()") == 2
    instructions, spills = disassembled(source, chip.arch, tmp_path)
    assert AMD_INSTRUCTIONS[chip]["f16"] in instructions
    assert not any(spills.values()), spills


@halves
def test_cuda_uses_tensor_cores_and_does_not_spill(element, tmp_path):
    ptx = nvrtc(matmul(element, CUDA, tmp_path), CUDA.arch)
    assert f"mma.sync.aligned.m16n8k16.row.col.f32.{element}.{element}.f32" in ptx
    assert NO_SPILLS in assemble(tool("ptxas"), ptx, CUDA.arch)


def test_cuda_for_turing_uses_its_tensor_cores(tmp_path):
    chip = replace(CUDA, arch="sm_75")
    ptx = nvrtc(matmul("f16", chip, tmp_path), chip.arch)
    assert "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32" in ptx
    assert NO_SPILLS in assemble(tool("ptxas"), ptx, chip.arch)


@pytest.mark.parametrize("element", ["f16", "bf16", "f32"])
def test_metal_uses_simdgroup_matrices_and_keeps_attentions_sums_in_them(element, tmp_path):
    product = matmul(element, METAL, tmp_path)
    model, _ = write_program(tmp_path, workloads.attention(8, 1024, 64, element, True), [])
    attention = tosac("compile", model, *METAL.flags)
    for source in (product, attention):
        assert "simdgroup_multiply_accumulate(" in source
        clang_as_metal(source)
    loop = attention.partition("For each block of keys")[2].partition("result_tile")[0]
    assert set(re.findall(r"\w+_tile\b|\bsums\b", loop)) - {"query_tile"} == {
        "key_tile",
        "value_tile",
    }


@halves
@pytest.mark.sampled(1)
def test_cuda_for_hopper_overlaps_its_wgmmas_and_does_not_spill(element, tmp_path):
    product = matmul(element, HOPPER, tmp_path, 4096)
    model, _ = write_program(tmp_path, workloads.attention(16, 4096, 128, element, True), [])
    for source in (product, tosac("compile", model, *HOPPER.flags)):
        ptx = nvrtc(source, HOPPER.arch)
        assert all(word in ptx for word in ("wgmma.mma_async", "cp.async.bulk.tensor"))
        report = assemble(tool("ptxas"), ptx, HOPPER.arch)
        assert NO_SPILLS in report
        assert "Potential Performance Loss" not in report


@pytest.mark.parametrize(
    "workload", BESIDE_TRITON if is_full_run() else BESIDE_TRITON[::4], ids=lambda it: it.name
)
@pytest.mark.sampled(1)
def test_gfx942s_main_loop_is_about_as_short_as_tritons(workload):
    (_, own), theirs = amd.ours(workload, "hiprtc"), amd.tritons(workload)
    assert own.spills == 0
    assert 1 <= own.cost <= 1.25 * theirs.cost


@pytest.mark.parametrize("chip", [CUDA, HOPPER, GFX942, GFX1100, GFX1201, METAL], ids=str)
@pytest.mark.parametrize(
    ("program", "most"),
    [
        (workloads.matmul(1024, 1024, 1024, "f16"), 150),
        (workloads.attention(16, 4096, 64, "f16", False), 300),
        (workloads.attention(16, 4096, 128, "f16", True), 300),
    ],
    ids=["matmul", "attention", "causal"],
)
def test_source_is_short_and_keeps_its_vectors_and_loops(program, most, chip, tmp_path):
    source = tosac("compile", write_program(tmp_path, program, [])[0], *chip.flags)
    kernel = source[re.search(r"^(KERNEL|kernel) void", source, re.MULTILINE).start() :]
    assert len(kernel.splitlines()) <= most
    # One array of vectors, and no value with a number that tells it from many like it.
    assert len(re.findall(r"\b(?:f32x\d+|float2) acc\[", kernel)) == 1
    assert not re.findall(r"\b(?:float|f16|half) [a-z_]+(?:[3-9]|\d\d)\b", kernel)


def test_amd_scratch_memory_is_noticed(tmp_path):
    assert disassembled(SPILLING, "gfx942", tmp_path)[1]["private_segment_fixed_size"] >= 2048


def test_a_cuda_stack_frame_is_noticed():
    assert NO_SPILLS not in assemble(tool("ptxas"), nvrtc(SPILLING, "sm_80"), "sm_80")
