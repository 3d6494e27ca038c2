"""Compiles kernels with other people's compilers, and runs their PTX on the interpreter."""

import ctypes
import importlib
import json
import os
import subprocess
import tempfile
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import numpy as np
import pytest
from numpy.typing import NDArray

HERE = Path(__file__).parent
ROOT = HERE.parents[2]


def missing(tool: str) -> NoReturn:
    if os.environ.get("CI") == "true":
        pytest.fail(f"{tool} is missing")
    pytest.skip(f"{tool} is missing")


def need_module(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError:
        missing(name)


@dataclass
class Kernel:
    ptx: str
    name: str
    threads: int
    shared_bytes: int = 0
    hidden_pointers: int = 0
    """Pointers that the compiler adds to the parameters, and that these kernels never use."""
    tensor_maps: list[dict[str, Any]] = field(default_factory=list)
    """The box and the swizzle that Triton wants for each tensor descriptor."""


@dataclass
class Out:
    """An argument that the kernel fills."""

    array: NDArray[Any]


@dataclass
class Tiled:
    """A tensor map over a dense array. `box` is in the order of the array's axes."""

    tensor: NDArray[Any] | Out
    box: list[int]
    swizzle_bytes: int

    def to_json(self) -> str:
        array = self.tensor.array if isinstance(self.tensor, Out) else self.tensor
        return json.dumps(
            {
                "element_bytes": array.itemsize,
                "address": 0,
                "sizes": array.shape[::-1],
                "strides": array.strides[-2::-1],
                "box_sizes": self.box[::-1],
                "element_strides": [1] * array.ndim,
                "swizzle": f"Bytes{self.swizzle_bytes}" if self.swizzle_bytes else "None",
            }
        )


Argument = NDArray[Any] | Out | Tiled | np.int64 | int


class SimError(Exception):
    pass


def run(kernel: Kernel, grid: tuple[int, ...], *args: Argument) -> dict[str, Any]:
    """Returns the profile. An `int` is passed as 32 bits."""
    target = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
    driver = target / "release" / "examples" / "run_ptx"
    if not driver.exists():
        missing("run_ptx (cargo build --release -p tosac-sim --examples)")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "kernel.ptx").write_text(kernel.ptx)
        (folder / "null").write_bytes(bytes(8))
        command = [str(driver), "kernel.ptx", kernel.name, ",".join(map(str, (*grid, 1, 1)[:3]))]
        command += [f"{kernel.threads},1,1", str(kernel.shared_bytes)]
        plain = [arg.tensor if isinstance(arg, Tiled) else arg for arg in args]
        for index, (arg, given) in enumerate(zip(plain, args, strict=True)):
            if isinstance(arg, Out):
                command.append(f"out:{arg.array.nbytes}:{index}")
            else:
                data = np.int32(arg) if isinstance(arg, int) else arg
                (folder / str(index)).write_bytes(data.tobytes())
                command.append(f"{'in' if isinstance(data, np.ndarray) else 'value'}:{index}")
            if isinstance(given, Tiled):
                (folder / f"{index}.json").write_text(given.to_json())
                command.append(f"map:{index}.json")
        command += ["value:null"] * kernel.hidden_pointers
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise SimError(done.stderr)
        for index, arg in enumerate(plain):
            if isinstance(arg, Out):
                arg.array.flat[:] = np.fromfile(folder / str(index), arg.array.dtype)
    profile: dict[str, Any] = json.loads(done.stdout)
    return profile


@cache
def nvrtc() -> ctypes.CDLL:
    for folder in need_module("nvidia").__path__:
        for library in Path(folder).glob("*/lib/libnvrtc.so.13"):
            # NVRTC opens this by name, which works once it is loaded.
            for builtins in library.parent.glob("libnvrtc-builtins.so*"):
                ctypes.CDLL(str(builtins))
            return ctypes.CDLL(str(library))
    missing("NVRTC")


@cache
def compile_cuda(file: str, *options: str, arch: int | str = 80) -> str:
    library = nvrtc()
    program = ctypes.c_void_p()
    source = (HERE / "kernels" / file).read_bytes()
    library.nvrtcCreateProgram(ctypes.byref(program), source, file.encode(), 0, None, None)
    flags = [flag.encode() for flag in (f"-arch=compute_{arch}", "--device-int128", *options)]
    failed = library.nvrtcCompileProgram(
        program, len(flags), (ctypes.c_char_p * len(flags))(*flags)
    )
    what = "ProgramLog" if failed else "PTX"
    size = ctypes.c_size_t()
    getattr(library, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    getattr(library, f"nvrtcGet{what}")(program, text)
    library.nvrtcDestroyProgram(ctypes.byref(program))
    assert not failed, text.value.decode()
    return text.value.decode()


def llvm_tool(name: str) -> str:
    tool = Path(os.environ.get("MLIR_SYS_220_PREFIX", "/usr/lib/llvm-22")) / "bin" / name
    if not tool.exists():
        missing(f"LLVM 22's {name}")
    return str(tool)


def compile_llvm(module: str, arch: int) -> str:
    command = [llvm_tool("llc"), "-O3", "-mtriple=nvptx64-nvidia-cuda", f"-mcpu=sm_{arch}"]
    command.append("-mattr=+ptx80" if arch <= 90 else "-mattr=+ptx87")
    return subprocess.check_output(command, input=module, text=True)


@cache
def compile_with_clang(file: str, *options: str, arch: int | str = 80) -> str:
    command = [llvm_tool("clang"), "--cuda-device-only", "-nocudainc", "-nocudalib", "-O3", "-S"]
    command += ["-o", "-", f"--cuda-gpu-arch=sm_{arch}", "--cuda-feature=+ptx80", *options]
    command += ["-include", str(HERE / "kernels" / "clang.h"), str(HERE / "kernels" / file)]
    return subprocess.check_output(command, text=True)


def compile_triton(name: str, types: list[str], arch: int = 80, **constants: int) -> Kernel:
    """`types` are those of the leading parameters. All pointers and sizes are multiples of 16."""
    triton = need_module("triton")
    function = getattr(importlib.import_module("triton_kernels_under_test"), name)
    signature = dict(zip(function.arg_names, types + ["constexpr"] * len(constants), strict=True))
    plain = [index for index, ty in enumerate(types) if not ty.startswith("tensordesc")]
    aligned = {(index,): [["tt.divisibility", 16]] for index in plain}
    compiled = triton.compile(
        triton.compiler.ASTSource(function, signature, constants, aligned),
        target=triton.backends.compiler.GPUTarget("cuda", arch, 32),
        options={"num_warps": 4, "num_stages": 3},
    )
    facts = compiled.metadata
    threads, maps = 32 * facts.num_warps, facts.tensordesc_meta or []
    return Kernel(compiled.asm["ptx"], name, threads, facts.shared, 2, maps)


def assemble(ptx: str, arch: str) -> str:
    """What ptxas reports."""
    for folder in need_module("nvidia").__path__:
        for ptxas in Path(folder).glob("*/bin/ptxas"):
            command = [str(ptxas), "-v", f"-arch={arch}", "-o", os.devnull, "-"]
            return subprocess.check_output(command, input=ptx, stderr=subprocess.STDOUT, text=True)
    missing("ptxas")


def to_half(values: NDArray[Any], kind: str) -> NDArray[np.uint16]:
    """The bits of the nearest f16 or bf16."""
    if kind == "f16":
        with np.errstate(over="ignore"):
            return values.astype(np.float16).view(np.uint16)
    bits = values.astype(np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)


def from_half(bits: NDArray[np.uint16], kind: str) -> NDArray[np.float32]:
    if kind == "f16":
        return bits.view(np.float16).astype(np.float32)
    return (bits.astype(np.uint32) << 16).view(np.float32)
