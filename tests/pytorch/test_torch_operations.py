"""Operations against eager PyTorch, on the values where an exporter is likeliest to go wrong."""

import inspect

import pytest
import torch

from torch_operations import ARGUMENTS, OPERATIONS
from tosac_tools.tools import is_full_run

# Where torch-mlir by itself gives other values than PyTorch.
ALWAYS = (
    *("relu", "gelu", "finite", "extremes", "integer division", "uint8 arithmetic"),
    *(
        "argmax with ties",
        "cumulative sum",
        "division of constants",
        "compare with an inexact number",
    ),
    *("windows", "indexed assignment", "attention that hides a whole row"),
    *("double of rank 0", "grouped transposed convolution", "negation"),
)


@pytest.mark.parametrize("name", OPERATIONS if is_full_run() else ALWAYS)
def test_an_operation_matches_eager(name):
    function = OPERATIONS[name]
    arguments = [ARGUMENTS[each] for each in inspect.signature(function).parameters]
    compiled = torch.compile(function, backend="tosac", fullgraph=True, options={"strict": True})
    got, want = compiled(*arguments), function(*arguments)
    torch.testing.assert_close(got, want, equal_nan=True, check_stride=True)
