"""Calls NVRTC, hipRTC, nvcc and clang. A warning counts as a refusal."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from ..targets import Target
from ..tools import MissingToolError, cache_folder, llvm_tool, packaged, tool

HERE = Path(__file__).parent
WARNINGS = ("-Wall", "-Wextra")


class RefusedError(Exception):
    """A compiler, or our validation, found fault with the source."""


def quietly(
    name: str, *command: str | Path, given: bytes = b"", env: Mapping[str, str] | None = None
) -> bytes:
    """The output of a command that must succeed and have nothing to say."""
    done = subprocess.run(
        command, input=given, capture_output=True, env=os.environ | dict(env or {})
    )
    said = done.stderr.decode(errors="replace").strip()
    if done.returncode or said:
        raise RefusedError(f"{name}: {said[:3000] or f'exit {done.returncode}'}")
    return done.stdout


def run_time_compile(library: Path, prefix: str, product: str, source: str, *options: str) -> bytes:
    # Each of them opens further libraries by name.
    env = {"LD_LIBRARY_PATH": str(library.parent)}
    command = (sys.executable, "-I", str(HERE / "rtc.py"), str(library), prefix, product, *options)
    return quietly(prefix, *command, given=source.encode(), env=env)


def nvrtc(source: str, arch: str) -> str:
    """The PTX of CUDA source. NVRTC has all its warnings on by default."""
    library = packaged("nvidia/cu13/lib/libnvrtc.so.13")
    option = f"--gpu-architecture={arch.replace('sm_', 'compute_')}"
    return run_time_compile(library, "nvrtc", "PTX", source, option).rstrip(b"\0").decode()


def hiprtc(source: str, arch: str) -> bytes:
    """The machine code of HIP source, as an ELF file."""
    for root in (cache_folder() / "hip", os.environ.get("ROCM_PATH") or "/opt/rocm"):
        if (library := Path(root, "lib/libhiprtc.so")).exists():
            options = (f"--offload-arch={arch}", *WARNINGS)
            return run_time_compile(library, "hiprtc", "Code", source, *options)
    raise MissingToolError("hipRTC is not installed")


def clang_as_metal(source: str) -> None:
    """Reads Metal as C++ for OpenCL, which also has address spaces and can do without `double`."""
    absent = ("generic_address_space", "pipes", "device_enqueue", "fp64")
    features = ",".join(["-cl_khr_fp64", *(f"-__opencl_c_{name}" for name in absent)])
    quietly(
        "clang",
        llvm_tool("clang"),
        *("-x", "clcpp", "-cl-std=clc++2021", "-cl-no-stdinc", "-target", "spirv64"),
        *("-Xclang", f"-cl-ext={features}", "-isystem", HERE / "include", "-fsyntax-only"),
        # Metal before version 4 is C++14.
        *(*WARNINGS, "-Wpre-c++17-compat", "-"),
        given=source.replace("[[threadgroup(", "[[threadgroup_slot(").encode(),
    )


def compile_with_real_headers(file: Path, target: Target, *flags: str | Path) -> None:
    """Compiles a bundle's host function, or its caller, for both the host and the GPU."""
    rest = (*flags, "-std=c++17", "-c", file, "-o", os.devnull)
    if target.name == "cuda":
        warnings = ("-Xcompiler", ",".join(WARNINGS))
        quietly("nvcc", tool("nvcc"), f"-arch={target.arch}", *warnings, *rest)
        return
    headers = packaged("triton/backends/amd/include")
    quietly(
        "clang",
        llvm_tool("clang++"),
        *("-x", "hip", f"--offload-arch={target.arch}", "-isystem", headers, *WARNINGS),
        # With no ROCm to find, the device code stays bitcode that is not linked with its library.
        *("-nogpulib", "-fgpu-rdc", "-nogpuinc", "-include", "__clang_hip_runtime_wrapper.h"),
        *rest,
    )
