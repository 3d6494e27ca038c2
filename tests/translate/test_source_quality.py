"""What real compilers make of a big matmul in source: matrix instructions, and no spills."""

import re
import subprocess
from dataclasses import replace

import pytest

from tosac_tools import workloads
from tosac_tools.program import tosac, write_program
from tosac_tools.source_check.compilers import clang_as_metal, hiprtc, nvrtc
from tosac_tools.targets import CUDA, GFX90A, GFX942, GFX1100, METAL
from tosac_tools.tools import assemble, llvm_tool, tool

NO_SPILLS = "0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads"
AMD_INSTRUCTIONS = {
    GFX90A: {"f16": "v_mfma_f32_16x16x16f16", "bf16": "v_mfma_f32_16x16x16bf16_1k"},
    GFX942: {"f16": "v_mfma_f32_16x16x16_f16", "bf16": "v_mfma_f32_16x16x16_bf16"},
    GFX1100: {"f16": "v_wmma_f32_16x16x16_f16", "bf16": "v_wmma_f32_16x16x16_bf16"},
}
# An index that is not known keeps the array out of registers.
SPILLING = """extern "C" __global__ void spill(int* data) {
  volatile int own[512];
  for (int i = 0; i < data[0]; ++i) own[data[i] & 511] = i;
  data[threadIdx.x] = own[data[1] & 511];
}"""
halves = pytest.mark.parametrize("element", ["f16", "bf16"])


def matmul(element, chip, folder):
    model, _ = write_program(folder, workloads.matmul(1024, 1024, 1024, element), [])
    return tosac("compile", model, *chip.flags)


def amd_machine_code(source, arch, folder):
    """Its instructions, and how much it keeps in scratch memory or spills."""
    file = folder / "kernels.hsaco"
    file.write_bytes(hiprtc(source, arch))
    listing = subprocess.check_output([llvm_tool("llvm-objdump"), "-d", file], text=True)
    notes = subprocess.check_output([llvm_tool("llvm-readelf"), "--notes", file], text=True)
    fields = ("private_segment_fixed_size", "vgpr_spill_count", "sgpr_spill_count")
    spills = {field: int(re.search(rf"\.{field}: *(\d+)", notes)[1]) for field in fields}
    return set(re.findall(r"^\t(\w+)", listing, re.MULTILINE)), spills


@halves
@pytest.mark.parametrize("chip", AMD_INSTRUCTIONS, ids=str)
def test_hip_uses_matrix_cores_and_no_scratch(chip, element, tmp_path):
    instructions, spills = amd_machine_code(matmul(element, chip, tmp_path), chip.arch, tmp_path)
    assert AMD_INSTRUCTIONS[chip][element] in instructions
    assert not any(spills.values()), spills


@pytest.mark.parametrize(("width", "causal"), [(64, False), (128, True)])
@pytest.mark.parametrize("chip", AMD_INSTRUCTIONS, ids=str)
def test_attention_keeps_its_accumulators_in_amds_registers(chip, width, causal, tmp_path):
    model, _ = write_program(tmp_path, workloads.attention(64, 2048, width, "f16", causal), [])
    source = tosac("compile", model, *chip.flags)
    loop = source.partition("For each block of keys")[2].partition("result_tile")[0]
    assert set(re.findall(r"\w+_tile\b", loop)) == {"query_tile", "key_tile", "value_tile"}
    assert loop.count("__syncthreads()") == 2
    instructions, spills = amd_machine_code(source, chip.arch, tmp_path)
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


def test_metal_uses_simdgroup_matrices(tmp_path):
    source = matmul("f16", METAL, tmp_path)
    assert "simdgroup_multiply_accumulate(" in source
    clang_as_metal(source)


def test_amd_scratch_memory_is_noticed(tmp_path):
    assert amd_machine_code(SPILLING, "gfx942", tmp_path)[1]["private_segment_fixed_size"] >= 2048


def test_a_cuda_stack_frame_is_noticed():
    assert NO_SPILLS not in assemble(tool("ptxas"), nvrtc(SPILLING, "sm_80"), "sm_80")
