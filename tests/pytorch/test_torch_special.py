"""The accuracy of the functions that are fitted series, against eager's f64."""

import pytest
import torch
from torch import special

from torch_helpers import strict
from tosac_tools.tools import is_full_run

# Each with its range, and what its error is relative to if that is more than its value.
FUNCTIONS = {
    special.erfc: (-9, 9, 0),
    special.erfcx: (-9, 1e6, 0),
    special.erfinv: (-1, 1, 0),
    special.ndtri: (0, 1, 1e-1),
    special.i0e: (-1e6, 1e6, 0),
    special.i1e: (-1e6, 1e6, 0),
    special.gammaln: (-20, 1e6, 2),
    special.digamma: (-20, 1e6, 2),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64][: 1 + is_full_run()], ids=str)
def test_they_are_within_some_units_in_the_last_place(dtype):
    def points(low, high):
        near = torch.logspace(-30, 6, 400, dtype=torch.float64)
        return (
            torch.cat([near, -near, 1 - near, torch.rand(400) * 40 - 20]).clamp(low, high).to(dtype)
        )

    inputs = [points(low, high) for low, high, _ in FUNCTIONS.values()]
    functions = [*FUNCTIONS]
    results = strict(lambda inputs: [f(x) for f, x in zip(functions, inputs, strict=True)])(inputs)
    tolerance = 2e-6 if dtype == torch.float32 else 1e-12
    for (function, (*_, floor)), x, got in zip(FUNCTIONS.items(), inputs, results, strict=True):
        want = function(x.double()).to(dtype)
        torch.testing.assert_close(
            got,
            want,
            rtol=tolerance,
            atol=tolerance * floor,
            equal_nan=True,
            msg=lambda it, f=function: f"{f.__name__}: {it}",
        )
