"""Operations against eager PyTorch, on the values where an exporter is likeliest to go wrong."""

import inspect

import pytest
import torch

from torch_helpers import strict
from torch_operations import ARGUMENTS, OPERATIONS
from tosac_tools.tools import is_full_run

# Where a plain lowering gives other values than PyTorch.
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
    *(
        "float remainders",
        "special functions",
        "bits of floats",
        "scatters",
        "sorts",
        "pool indices",
    ),
    *("complex numbers", "empty tensors"),
)


@pytest.mark.parametrize("name", OPERATIONS if is_full_run() else ALWAYS)
@pytest.mark.parametrize("dynamic", [False, True] if is_full_run() else [False])
def test_an_operation_matches_eager(name, dynamic):
    function = OPERATIONS[name]
    arguments = [ARGUMENTS[each] for each in inspect.signature(function).parameters]
    compiled = strict(function, dynamic)
    got, want = compiled(*arguments), function(*arguments)
    torch.testing.assert_close(got, want, equal_nan=True, check_stride=True)
