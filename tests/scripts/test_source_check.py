"""Faults planted in source, which the checks of scripts/check-source must find."""

import json
import os
import subprocess
import sys

import pytest

from tosac_tools import ROOT
from tosac_tools.source_check.compilers import RefusedError
from tosac_tools.source_check.judge import judge_kernels
from tosac_tools.targets import CUDA, GFX942, METAL
from tosac_tools.tools import llvm_tool, tosac_path

CUDA_OR_HIP = """extern "C" __global__ void copy(const float* from, float* to) {
  to[threadIdx.x] = from[threadIdx.x];
  //BODY
}
"""
IN_METAL = """#include <metal_stdlib>
using namespace metal;

[[max_total_threads_per_threadgroup(64)]]
kernel void copy(
    device float const* from [[buffer(0)]],  // long long, in a comment
    device float* to [[buffer(1)]],
    constant int const* size [[buffer(30)]],
    threadgroup float* tile [[threadgroup(0)]],
    uint group [[threadgroup_position_in_grid]],
    uint lane [[thread_position_in_threadgroup]]) {
  tile[lane] = from[lane];
  threadgroup_barrier(mem_flags::mem_threadgroup);
  to[lane] = simd_shuffle_xor(tile[*size], 1);
  (void)group;
  //BODY
}
"""


def judge(folder, chip, old="", new="", shared_bytes=32 << 10):
    source = IN_METAL if chip == METAL else CUDA_OR_HIP
    assert old in source
    (folder / "code").write_text(source.replace(old, new))
    kernel = {"name": "copy", "file": "code", "shared_bytes": shared_bytes}
    manifest = {"target": chip.name, "arch": chip.arch, "kernels": [kernel]}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    judge_kernels(folder)


@pytest.mark.parametrize("chip", [CUDA, GFX942, METAL], ids=str)
def test_sound_source_is_accepted(chip, tmp_path):
    judge(tmp_path, chip)


@pytest.mark.parametrize(
    ("chip", "old", "new", "words"),
    [
        (CUDA, "//BODY", "int idle;", "never referenced"),
        (CUDA, "//BODY", 'asm volatile("explode;");', "ptxas"),
        (CUDA, 'extern "C"', "", "no kernel copy"),
        (GFX942, "//BODY", "int idle;", "unused variable"),
        (GFX942, "float* to", "float* to, int idle", "unused parameter"),
        (GFX942, 'extern "C"', "", "no kernel copy"),
    ],
    ids=str,
)
def test_faults_in_cuda_and_hip(chip, old, new, words, tmp_path):
    with pytest.raises(RefusedError, match=words):
        judge(tmp_path, chip, old, new)


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("int idle;", "unused variable"),
        ("*size = 1;", "read-only"),
        ("*(threadgroup float*)to = 1;", "address space|not allowed"),
        ("double wide = *from; *to = wide;", "double"),
        ("*to = erf(*from);", "undeclared identifier 'erf'"),
        ("*to = min(lane, *size);", "ambiguous"),
        ("*to = simd_shuffle_xor(long(lane), 1);", "deleted"),
        ("*to = as_type<float>(half(1));", "one size"),
        ("if constexpr (true) *to = 1;", "before C..17"),
        ("*to = (long long)lane;", "long long"),
        ("*to = lane * 1ull;", "long long"),
        ("float x = 1; float* own = &x; *to = *own;", "no address space"),
        ("float x = 1; const float& own = x; *to = own;", "no address space"),
        ("threadgroup float4 more[2][4]; more[0][lane] = 1;", "32896 bytes"),
    ],
)
def test_faulty_metal_statements(statement, words, tmp_path):
    with pytest.raises(RefusedError, match=words):
        judge(tmp_path, METAL, "//BODY", statement)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("buffer(1)", "bufer(1)", "unknown attribute"),
        ("buffer(1)", "buffer(0)", r"buffer\(0\)\]\] is repeated"),
        ("buffer(30)", "buffer(31)", "beyond the 31 slots"),
        (" [[buffer(1)]]", "", "has no attribute"),
        ("[[threadgroup(0)]]", "[[buffer(2)]]", "attribute's address space"),
        ("uint lane", "int lane", "wrong type"),
        ("uint group", "uint3 group", "numbers of components"),
        ("threadgroup(64)", "threadgroup(2048)", "more than 1024"),
        ("void copy", "void other", "the kernels are"),
    ],
)
def test_faulty_metal_signatures(old, new, words, tmp_path):
    with pytest.raises(RefusedError, match=words):
        judge(tmp_path, METAL, old, new)


def test_a_metal_launch_with_too_much_threadgroup_memory(tmp_path):
    with pytest.raises(RefusedError, match="over 32 KiB"):
        judge(tmp_path, METAL, shared_bytes=(32 << 10) + 16)


@pytest.mark.parametrize(
    ("afterwards", "status", "totals"),
    [("", 0, "1 accepted"), ('echo "double x;" >>"$bundle/kernels.metal"', 1, "1 FAILED")],
)
def test_the_script_gives_its_verdict(afterwards, status, totals, tmp_path):
    llvm_tool("clang")
    wrapper = tmp_path / "tosac"
    wrapper.write_text(f'#!/bin/sh\nfor bundle; do :; done\n"{tosac_path()}" "$@"\n{afterwards}\n')
    wrapper.chmod(0o755)
    words = ["--target", "metal", ROOT / "tests/cases/edge/erf"]
    done = subprocess.run(
        [sys.executable, "-m", "tosac_tools.source_check", *words],
        env=os.environ | {"TOSAC": str(wrapper), "PYTHONPATH": str(ROOT / "scripts")},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout.splitlines()[-1]) == (status, totals), done.stdout
