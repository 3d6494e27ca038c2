"""PyTorch's tensors as arguments of a program, and tosac beside other holders of an LLVM."""

import subprocess
import sys

import pytest
import torch

import tosac
from tosac_tools import ROOT
from tosac_tools.testing import skip_as_missing
from tosac_tools.tools import MissingToolError, packaged

PROGRAM = """
func.func @main(%x: tensor<?x?xbf16>, %y: tensor<i1>) -> (tensor<?x?xbf16>, tensor<i1>) {
  return %x, %y : tensor<?x?xbf16>, tensor<i1>
}"""
X, FLAG = torch.arange(24).view(4, 6).bfloat16(), torch.tensor(True)


@pytest.fixture(scope="module")
def program():
    return tosac.compile(PROGRAM, device="sim")


def test_tensors_of_any_layout_come_back_as_tensors(program):
    layouts = X.T, X[1:, 1::2], X[0].expand(3, 6), X._neg_view(), torch.nn.Parameter(X)
    for x in layouts:
        torch.testing.assert_close(program(x, FLAG), (x.clone(), FLAG), rtol=0, atol=0)
    torch.testing.assert_close(program(X, FLAG.numpy()), (X, FLAG))


@pytest.mark.parametrize(
    ("x", "words"),
    [
        (X.float(), r"is torch.float32, .*\.to\(torch.bfloat16\)"),
        (X.to("meta"), "is on the device meta"),
        (X.to_sparse(), "is sparse"),
        (X.clone().requires_grad_(), "requires gradients"),
    ],
)
def test_a_wrong_tensor_is_named(program, x, words):
    with torch.enable_grad(), pytest.raises(tosac.Error, match=f"input 0 {words}"):
        program(x, FLAG)


@pytest.mark.parametrize("order", ["tosac triton torch_mlir.fx", "torch_mlir.fx triton tosac"])
def test_one_process_has_torch_mlir_and_triton_too(order):
    try:
        packages = packaged("triton").parent
    except MissingToolError as error:
        skip_as_missing(str(error))
    script = ROOT / "tests/pytorch/with_neighbours.py"
    command = [sys.executable, script, packages, *order.split()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout) == (0, "done\n"), done.stderr


def test_a_result_may_take_an_arguments_place():
    ty = "tensor<?xf32>"
    double = tosac.compile(
        f"func.func @main(%x: {ty}) -> {ty} {{ %y = arith.addf %x, %x : {ty} return %y : {ty} }}",
        device="sim",
    )
    x = torch.arange(4.0)
    version = x._version
    assert double(x, out=[x])[0] is x
    assert x.tolist() == [0, 2, 4, 6]
    assert x._version > version
    assert double(x[:0])[0].shape == (0,)
    with pytest.raises(tosac.Error, match="must be a writable"):
        double(x, out=[x.half()])
