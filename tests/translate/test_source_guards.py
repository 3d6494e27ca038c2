"""Source stops with #error where it would compute wrong values, and compiles everywhere else."""

import functools
import subprocess

import pytest

from tosac_tools import workloads
from tosac_tools.source_check.compilers import RefusedError, hiprtc, nvrtc, run_time_compile
from tosac_tools.tools import llvm_tool, packaged, tosac_path

SUM = """func.func @main(%x: tensor<2x1000xf32>) -> tensor<2x1xf32> {
  %y = tosa.reduce_sum %x {axis = 1 : i32} : (tensor<2x1000xf32>) -> tensor<2x1xf32>
  return %y : tensor<2x1xf32>
}"""
PROGRAMS = {"sum": SUM} | {it: workloads.matmul(64, 64, 64, it) for it in ("f16", "bf16")}


@functools.cache
def source(program, target, arch):
    command = [tosac_path(), "-", "--target", target, "--arch", arch]
    return subprocess.check_output(command, input=PROGRAMS[program], text=True)


def preprocess(text, *flags):
    command = [llvm_tool("clang++"), *flags, "-E", "-"]
    return subprocess.run(command, input=text, capture_output=True, text=True)


def check_verdict(done, words):
    assert (done.returncode != 0) == bool(words), done.stderr
    assert words in done.stderr if words else not done.stderr


@pytest.mark.parametrize(
    ("program", "written_for", "compiled_for", "words"),
    [
        ("sum", "gfx942", "gfx906", ""),
        ("sum", "gfx942", "gfx1100", "waves of 64"),
        ("sum", "gfx90a", "gfx1030", "waves of 64"),
        ("sum", "gfx942", "amdgcnspirv", "waves of 64"),
        ("sum", "gfx1100", "gfx1030", ""),
        ("sum", "gfx1100", "gfx1201", ""),
        ("sum", "gfx1100", "gfx942", "waves of 32"),
        ("sum", "gfx1100", "gfx1100 -mwavefrontsize64", "waves of 32"),
        ("sum", "gfx1100", "amdgcnspirv", "waves of 32"),
        ("f16", "gfx942", "gfx90a", ""),
        ("bf16", "gfx90a", "gfx950", ""),
        ("f16", "gfx942", "gfx906", "MFMA"),
        ("bf16", "gfx942", "gfx908", "MFMA"),
        ("f16", "gfx1100", "gfx1151", ""),
        ("f16", "gfx1100", "gfx1030", "WMMA"),
        ("bf16", "gfx1100", "gfx1200", "WMMA"),
        ("f16", "gfx1201", "gfx1200", ""),
        ("f16", "gfx1201", "gfx1100", "RDNA 4"),
        ("sum", "gfx942", "gfx942 -ffast-math", "safe math"),
        ("sum", "gfx942", "gfx942 -ffinite-math-only", "safe math"),
        ("f16", "gfx1100", "gfx1100 --cuda-host-only", ""),
        ("f16", "gfx942", "gfx942 --cuda-host-only", ""),
    ],
)
def test_hip(program, written_for, compiled_for, words):
    flags = ["-x", "hip", "--cuda-device-only", "-nogpuinc", "-nogpulib", "-D__HIPCC_RTC__"]
    flags += f"--offload-arch={compiled_for}".split()
    check_verdict(preprocess(source(program, "hip", written_for), *flags), words)


@pytest.mark.parametrize(("own", "other"), [("gfx942", "gfx1100"), ("gfx1100", "gfx942")])
def test_hiprtc_takes_only_the_same_wave_size(own, other):
    assert hiprtc(source("sum", "hip", own), own)
    with pytest.raises(RefusedError, match="need waves of"):
        hiprtc(source("sum", "hip", own), other)


def test_cuda_needs_ampere_only_for_its_instructions():
    assert ".entry" in nvrtc(source("sum", "cuda", "sm_80"), "sm_75")
    with pytest.raises(RefusedError, match="need sm_80 or later"):
        nvrtc(source("f16", "cuda", "sm_80"), "sm_75")


def test_cuda_for_hopper_needs_its_own_instructions():
    command = [tosac_path(), "-", "--target", "cuda", "--arch", "sm_90a"]
    text = subprocess.check_output(
        command, input=workloads.matmul(2048, 2048, 256, "f16"), text=True
    )
    with pytest.raises(RefusedError, match="need sm_90a"):
        nvrtc(text, "sm_90")


def test_nvrtc_with_fast_math():
    library = packaged("nvidia/cu13/lib/libnvrtc.so.13")
    with pytest.raises(RefusedError, match="need safe math"):
        run_time_compile(library, "nvrtc", "PTX", source("sum", "cuda", "sm_80"), "--use_fast_math")


@pytest.mark.parametrize(
    ("macros", "words"),
    [
        ("__METAL_VERSION__=310", ""),
        ("__METAL_VERSION__=310 __FAST_MATH__", "-fno-fast-math"),
        ("__METAL_VERSION__=310 __FAST_MATH__ __METAL_MATH_FP32_FUNCTIONS_FAST__", ""),
        ("__METAL_VERSION__=320 __FAST_MATH__", ""),
    ],
)
def test_metal_asks_for_safe_math_before_its_library(macros, words, tmp_path):
    (tmp_path / "metal_stdlib").write_text("the_library\n")
    flags = ["-x", "c++", "-I", tmp_path, *(f"-D{macro}" for macro in macros.split())]
    done = preprocess(source("sum", "metal", "apple7"), *flags)
    check_verdict(done, words)
    order = [done.stdout.index(it) for it in ("math_mode(safe)", "contract(off)", "the_library")]
    assert order == sorted(order)
