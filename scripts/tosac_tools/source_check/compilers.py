"""Calls NVRTC, hipRTC, nvcc and clang. A warning counts as a refusal."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from .. import ROOT
from ..targets import Target
from ..tools import MissingToolError, cache_folder, llvm_tool, packaged, tool

HERE = Path(__file__).parent
WARNINGS = ("-Wall", "-Wextra")
# ObjFW's runtime is the one with reference counting that is least to stand in for.
OBJECTIVE_C = ("-fobjc-runtime=objfw", "-fobjc-arc", "-fno-exceptions", "-fno-objc-exceptions")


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


def clang_as_hip(source: str, arch: str) -> bytes:
    """As hiprtc gives it, with the headers and the device library that Triton has."""
    own = packaged("triton/backends/amd")
    with tempfile.TemporaryDirectory() as folder:
        # What the device library leaves for a compiler to say.
        settings = Path(folder, "settings.ll")
        version = int(arch[3:-2]) * 1000 + int(arch[-2], 16) * 100 + int(arch[-1], 16)
        flags = {"unsafe_math_opt": 0, "finite_only_opt": 0, "daz_opt": 0}
        flags |= {"correctly_rounded_sqrt32": 1, "wavefrontsize64": int(version < 10000)}
        values = {name: f"i8 {it}" for name, it in flags.items()}
        values |= {"ISA_version": f"i32 {version}", "ABI_version": "i32 600"}
        lines = (
            f"@__oclc_{k} = linkonce_odr addrspace(4) constant {v}\n" for k, v in values.items()
        )
        settings.write_text("".join(lines))
        quietly("llvm-as", llvm_tool("llvm-as"), settings)
        libraries = (own / "lib/ocml.bc", own / "lib/ockl.bc", settings.with_suffix(".bc"))
        code = Path(folder, "kernels.hsaco")
        quietly(
            "clang",
            llvm_tool("clang++"),
            *(*hip_flags(arch), "-O3", "--cuda-device-only", "--no-gpu-bundle-output"),
            *(
                word
                for it in libraries
                for word in ("-Xclang", "-mlink-builtin-bitcode", "-Xclang", it)
            ),
            *("-Wno-linker-warnings", "-std=c++17", "-c", "-", "-o", code),
            given=source.encode(),
        )
        return code.read_bytes()


def hip_flags(arch: str) -> list[str | Path]:
    """For a clang that has no ROCm to find."""
    return [
        *("-x", "hip", f"--offload-arch={arch}", *WARNINGS, "-nogpulib", "-nogpuinc"),
        *("-isystem", packaged("triton/backends/amd/include")),
        *("-include", "__clang_hip_runtime_wrapper.h"),
    ]


def amd_machine_code(source: str, arch: str) -> bytes:
    """From AMD's own compiler, unless the architecture is newer than that."""
    return clang_as_hip(source, arch) if arch == "gfx950" else hiprtc(source, arch)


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
    """Compiles a bundle's host function, or its caller, for both the host and the GPU. Apple's
    headers are not to be had, so the tests' stand in for them."""
    rest = (*flags, "-std=c++17", "-c", file, "-o", os.devnull)
    if target.name == "metal":
        headers = ROOT / "tests/host/include"
        quietly("clang", llvm_tool("clang++"), *OBJECTIVE_C, *WARNINGS, "-I", headers, *rest)
        return
    if target.name == "cuda":
        warnings = ("-Xcompiler", ",".join(WARNINGS))
        quietly(
            "nvcc",
            tool("nvcc"),
            f"-gencode=arch=compute_{target.arch[3:]},code={target.arch}",
            *warnings,
            *rest,
        )
        return
    # The device code stays bitcode that is not linked with its library.
    quietly("clang", llvm_tool("clang++"), *hip_flags(target.arch), "-fgpu-rdc", *rest)
