"""PyTorch's CPU tensors as those of the mock CUDA driver, and the host's time for a call.

The mock knows only a kernel that adds 32 floats. So a model here adds its weights to its input, and
its program is swapped for one that does so with a launch each.
"""

import ctypes
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from . import ROOT
from .tools import packaged

WEIGHTS, LENGTH, MOST_MICROSECONDS = 200, 32, 100
# The mock queues so many calls' launches, and runs them when it is waited for.
TURN = 30
SHIM = """
#include <string.h>
typedef int Describe(void *, void *);
static struct { unsigned version[2]; void *earlier, *managed[3]; Describe *describe; } table;
static Describe *own;
static int describe(void *object, void *tensor) {
  int status = own(object, tensor), cuda[] = {2, 0};
  memcpy((char *)tensor + sizeof(void *), cuda, sizeof cuda);
  return status;
}
void *on_gpu(void *theirs) {
  memcpy(&table, theirs, sizeof table);
  return own = table.describe, table.describe = describe, &table;
}
"""
CAPSULE = b"dlpack_exchange_api"


class Adder(torch.nn.Module):
    def __init__(self, weights: Tensor) -> None:
        super().__init__()
        self.weights = torch.nn.ParameterList(weights.unbind())

    def forward(self, x: Tensor) -> Tensor:
        for weight in self.weights:
            x = x + weight
        return x


class MockGpu:
    """Make it before the back end is first used, in a process of its own."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.programs = folder, list[Any]()
        header = ["-D__CUDA_API_VERSION_INTERNAL", "-isystem", packaged("nvidia/cu13/include")]
        mock = ROOT / "crates/runtime/tests/runtime/mock_cuda.c"
        self.cuda = self._built("libcuda.so.1", mock, *header)
        (folder / "shim.c").write_text(SHIM)
        shim, api = self._built("shim.so", folder / "shim.c"), ctypes.pythonapi
        pointer, capsule = api.PyCapsule_GetPointer, api.PyCapsule_New
        pointer.restype = shim.on_gpu.restype = ctypes.c_void_p
        capsule.restype = ctypes.py_object
        table = pointer(ctypes.py_object(Tensor.__dlpack_c_exchange_api__), CAPSULE)
        ours = ctypes.c_void_p(shim.on_gpu(ctypes.c_void_p(table)))
        Tensor.__dlpack_c_exchange_api__ = capsule(ours, CAPSULE, None)
        self.context = ctypes.c_void_p()
        self.cuda.cuDevicePrimaryCtxRetain(ctypes.byref(self.context), 7)

        from tosac._torch import version

        version.compile = self._compile  # type: ignore[attr-defined,assignment]

    def _built(self, name: str, source: Path, *flags: Any) -> ctypes.CDLL:
        file = self.folder / name
        command = ["cc", "-O2", "-shared", "-fPIC", f"-Wl,-soname,{name}", *flags, source]
        subprocess.run([*command, "-o", file], check=True)
        return ctypes.CDLL(str(file))

    def _call(self, function: Any, *arguments: Any) -> None:
        self.cuda.cuCtxPushCurrent_v2(self.context)
        assert function(*arguments) == 0
        self.cuda.cuCtxPopCurrent_v2(ctypes.byref(ctypes.c_void_p()))

    def upload(self, values: Tensor) -> Tensor:
        """The mock's memory is the host's."""
        address = ctypes.c_void_p()
        self._call(self.cuda.cuMemAlloc_v2, ctypes.byref(address), ctypes.c_size_t(values.nbytes))
        memory = (ctypes.c_float * values.numel()).from_address(address.value or 0)
        return torch.frombuffer(memory, dtype=torch.float32).view(values.shape).copy_(values)

    def wait(self) -> None:
        self._call(self.cuda.cuCtxSynchronize)

    def allocations(self) -> int:
        return ctypes.c_long.in_dll(self.cuda, "mock_counts").value

    def _compile(self, file: str, **options: Any) -> Any:
        import tosac

        bundle = self.folder / f"bundle{len(self.programs)}"
        options["device"] = "sim"
        tosac.compile(file, **options).save(bundle)
        manifest = json.loads((bundle / "manifest.json").read_text())
        del manifest["checksums"], manifest["manifest_checksum"]
        terms = [
            {"buffer": {kind: i}, "offset": 0}
            for kind in ("input", "weight")
            for i in range(len(manifest[f"{kind}s"]))
        ]
        sums = [{"buffer": "workspace", "offset": 256 * (i % 2)} for i in range(len(terms) - 2)]
        sums.append({"buffer": {"output": 0}, "offset": 0})
        floats = [
            {"element": "f32", "bytes": 4 * LENGTH, "access": it}
            for it in ("read", "read", "write")
        ]
        kernel = {"name": "add", "workgroup_size": [LENGTH, 1, 1], "bindings": floats}
        steps = zip([terms[0], *sums], terms[1:], sums, strict=False)
        manifest["program"] = [
            {"launch": {"kernel": 0, "grid": [1, 1, 1], "operands": it}} for it in steps
        ]
        manifest |= {"kernels": [manifest["kernels"][0] | kernel], "workspace_bytes": 512}
        (bundle / "manifest.json").write_text(json.dumps(manifest))
        self.programs.append(tosac.load(bundle, "cuda"))
        return self.programs[-1]

    def microseconds(self, call: Callable[[], Any]) -> float:
        times = []
        for _ in range(40):
            # A result must outlive the launch that writes it.
            results, start = [], time.perf_counter()
            results += [call() for _ in range(TURN)]
            times.append((time.perf_counter() - start) / TURN * 1e6)
            self.wait()
        return statistics.median(times)


def _measure(folder: Path) -> None:
    gpu = MockGpu(folder)
    model, x = Adder(gpu.upload(torch.rand(WEIGHTS, LENGTH))), gpu.upload(torch.rand(LENGTH))
    times = []
    for backend in (lambda *_: lambda *_: (x,), "tosac"):
        torch.compiler.reset()
        compiled = torch.compile(model, backend=backend, fullgraph=True)
        times.append(gpu.microseconds(lambda compiled=compiled: compiled(x)))  # type: ignore[misc]
    result = compiled(x)
    gpu.wait()
    torch.testing.assert_close(result, model(x))
    print(*times, gpu.programs[0].graph_launches)


def _share(folder: Path) -> None:
    """Prints what the driver allocates for the first graph of a frozen model, and for a second."""
    gpu, weights = MockGpu(folder), torch.rand(8, LENGTH)
    x, counts = gpu.upload(torch.rand(LENGTH)), []
    for model in (Adder(weights), Adder(weights.flip(0))):
        before = gpu.allocations()
        result = torch.compile(model, backend="tosac", options={"freeze": True})(x)
        gpu.wait()
        torch.testing.assert_close(result, model(x))
        counts.append(gpu.allocations() - before)
    print(*counts)


def figures(kind: str) -> list[float]:
    """`kind` is "time" or "share"."""
    return [*map(float, subprocess.check_output([sys.executable, "-m", __name__, kind]).split())]


def call_is_quick() -> bool:
    dynamo, whole, _ = figures("time")
    words = f"{whole - dynamo:.0f} us beyond Dynamo's {dynamo:.0f}, with {WEIGHTS} weights"
    failed = "FAILED: " * (whole - dynamo > MOST_MICROSECONDS)
    print(f"call: {failed}{words}; the goal is at most {MOST_MICROSECONDS}")
    return not failed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        {"time": _measure, "share": _share}[sys.argv[1]](Path(scratch))
    sys.stdout.flush()
    # At a usual exit the mock aborts if anything is allocated, and Dynamo's caches keep programs.
    ctypes.CDLL(None)._exit(0)
