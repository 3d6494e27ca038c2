"""Builds a bundle's host function for the CPU, against the stand-in runtimes of tests/host."""

import io
import json
import platform
import re
import subprocess
from pathlib import Path

import numpy as np

from tosa_program import DTYPES
from tosac_tools import ROOT
from tosac_tools.program import Array, Word, tosac
from tosac_tools.source_check.compilers import OBJECTIVE_C, quietly
from tosac_tools.targets import Target
from tosac_tools.tools import llvm_tool

HOST = ROOT / "tests/host"
SIM_HEADERS = ROOT / "crates/runtime/src/device/native/include"


def build(program: Path, subgroup_size: int, *words: Word) -> Path:
    """Compiles C++ against sim's headers."""
    quietly(
        "clang",
        llvm_tool("clang++"),
        *("-std=c++17", "-fno-strict-aliasing", "-fsigned-char", "-Wno-psabi"),
        *(["-march=native"] if platform.machine() == "x86_64" else []),
        *(f"-DSUBGROUP_SIZE={subgroup_size}", "-I", HOST / "include", "-I", SIM_HEADERS),
        *(*words, "-o", program),
    )
    return program


def build_for(target: Target, program: Path, *words: Word) -> Path:
    sanitizers = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    # sim's fibers do not keep the extra stacks that this check needs.
    sanitizers.append("-fsanitize-address-use-after-return=never")
    sanitizers += [f"-D__{target.arch}__"] * (target.name == "hip")
    return build(program, 64 if target.arch.startswith("gfx9") else 32, *sanitizers, *words)


def copier_of(bundle: Path) -> str:
    """The source of the kernel that Metal's host function has in a string."""
    literal = (bundle / "model.mm").read_text().partition("copier_source =")[2].partition(";\n")[0]
    return "".join(map(json.loads, re.findall(r'".*"', literal)))


def metal_kernels(bundle: Path) -> list[str]:
    """Lines that put the kernels into the stand-in's library."""
    calls = {"copy": ["sim::arguments[0], sim::arguments[1], *(unsigned*)sim::arguments[2]"]}
    calls["copy"].append("sim::group * 32 + sim::thread_number")
    for kernel in json.loads((bundle / "manifest.json").read_text())["kernels"]:
        count = len(kernel["bindings"]) + bool(kernel["parameters"])
        calls[kernel["name"]] = [f"sim::arguments[{slot}]" for slot in range(count)]
        calls[kernel["name"]] += ["shared_memory"] * (kernel["shared_bytes"] > 0)
        calls[kernel["name"]].append("sim::group, sim::thread_number")
    entries = [f'{{"{name}", [] {{ {name}({", ".join(it)}); }}}},' for name, it in calls.items()]
    return [
        '#include "metal_stand_in.h"',
        '#pragma clang diagnostic ignored "-Weverything"',
        f'#include "{bundle.name}/kernels.metal"',
        copier_of(bundle),
        "static const auto& registered = stand_in::kernels = {",
        *entries,
        "};",
    ]


def compile_model(model: Path, target: Target, bundle: Path, *flags: Word) -> Path:
    """Writes the bundle, and beside it a file with its kernels registered. But for Metal, that
    has its host function too."""
    tosac("compile", model, *target.flags, *flags, "-o", bundle)
    unit = bundle.with_suffix(".cpp")
    if target.name == "metal":
        unit.write_text("\n".join([*metal_kernels(bundle), ""]))
        return unit
    lines = [f'#include "{bundle.name}/model.{"cu" if target.name == "cuda" else "hip"}"']
    for kernel in json.loads((bundle / "manifest.json").read_text())["kernels"]:
        name = kernel["name"]
        lines.append(f"static const bool has_{name} = stand_in::register_kernel({name});")
    unit.write_text("\n".join([*lines, ""]))
    return unit


class CallError(Exception):
    """The program failed."""


class Caller:
    """tests/host/call.cpp, built for a model."""

    def __init__(
        self, model: Path, target: Target, folder: Path, *flags: Word, entry: str | None = None
    ) -> None:
        unit = compile_model(model, target, folder / "bundle", *flags)
        self.weights = folder / "bundle/weights.safetensors"
        self.manifest = json.loads((folder / "bundle/manifest.json").read_text())
        first, others = self.manifest["entry"], self.manifest.get("other_entries", [])
        common = ["model", "load", "free", "failure"] if entry else []
        self.manifest |= next((other for other in others if other["entry"] == entry), {})
        self.dimensions = [
            (number, axis)
            for number, ty in enumerate(self.manifest["inputs"])
            for axis, size in enumerate(ty["shape"])
            if size == f"arg{number}[{axis}]"
        ]
        self.argument, sources = self.weights, ("-include", unit, HOST / "call.cpp")
        if target.name == "metal":
            self.argument, whole = folder / "bundle", folder / "whole.mm"
            whole.write_text(f'#include "bundle/model.mm"\n#include "{HOST}/call.mm"\n')
            sources = (*OBJECTIVE_C, whole, unit)
        self.program = build_for(
            target,
            folder / "call",
            f"-DMODEL(name)=tosac_{self.manifest['entry']}_##name",
            *(f"-Dtosac_{entry}_{name}=tosac_{first}_{name}" for name in common),
            f"-DINPUTS={len(self.manifest['inputs'])}",
            f"-DOUTPUTS={len(self.manifest['outputs'])}",
            f"-DDIMENSIONS={len(self.dimensions)}",
            *sources,
        )

    def dtypes(self, side: str) -> list[np.dtype]:
        return [np.dtype(DTYPES[ty["element"]]) for ty in self.manifest[side]]

    def request(self, inputs: list[Array]) -> bytes:
        parts = [np.int64([inputs[number].shape[axis] for number, axis in self.dimensions])]
        for array, dtype in zip(inputs, self.dtypes("inputs"), strict=True):
            parts += [np.int64(array.size * dtype.itemsize), array.astype(dtype)]
        parts.append(np.int64([dtype.itemsize for dtype in self.dtypes("outputs")]))
        return b"".join(part.tobytes() for part in parts)

    def __call__(self, *calls: list[Array]) -> list[list[Array]]:
        """The results of each call, on one loaded model. bf16 comes as float32."""
        requests = b"".join(map(self.request, calls))
        done = subprocess.run(
            [self.program, self.argument], input=requests, capture_output=True, timeout=600
        )
        if done.returncode:
            raise CallError(done.stderr.decode()[:3000])
        answers = io.BytesIO(done.stdout)

        def read(dtype: np.dtype, count: int) -> Array:
            return np.frombuffer(answers.read(count * dtype.itemsize), dtype)

        def result(dtype: np.dtype) -> Array:
            (rank,) = read(np.dtype(np.int64), 1)
            shape = read(np.dtype(np.int64), rank)
            array = read(dtype, shape.prod()).reshape(shape)
            return array.astype(np.float32) if dtype == DTYPES["bf16"] else array

        return [[result(dtype) for dtype in self.dtypes("outputs")] for _ in calls]
