"""Imports the modules that it is given in their order, and then has each compiler do its work."""

import importlib
import os
import sys
import tempfile

sys.path.append(sys.argv[1])
for name in sys.argv[2:]:
    importlib.import_module(name)

import torch  # noqa: E402
import triton  # noqa: E402
import triton.language as tl  # noqa: E402
from torch_mlir import fx  # noqa: E402
from triton.backends.compiler import GPUTarget  # noqa: E402
from triton.compiler import ASTSource  # noqa: E402

import tosac  # noqa: E402


@triton.jit
def double(place):
    tl.store(place, tl.load(place) * 2)


with torch.no_grad(), tempfile.TemporaryDirectory() as os.environ["TRITON_CACHE_DIR"]:
    model, x = torch.nn.Linear(3, 2), torch.randn(4, 3)
    program = tosac.compile(fx.export_and_import(model, x, output_type="tosa"), device="sim")
    kernel = triton.compile(ASTSource(double, {"place": "*fp32"}), GPUTarget("cuda", 80, 32))
    assert ".entry double" in kernel.asm["ptx"]
    torch.testing.assert_close(program(x)[0], model(x))
    compiled = torch.compile(model, backend="tosac", options={"strict": True})
    torch.testing.assert_close(compiled(x), model(x))
print("done")
