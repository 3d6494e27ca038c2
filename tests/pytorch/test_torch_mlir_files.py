"""What torch-mlir writes for dynamic sizes, as text and as bytecode."""

import io

import pytest
import torch
from torch.nn import functional
from torch_mlir import fx

import tosac

FUNCTIONS = {
    "nearest": lambda x: functional.interpolate(x, scale_factor=2),
    "max pool": lambda x: functional.max_pool2d(x, 3, 2, ceil_mode=True),
    "average pool": lambda x: functional.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
    "deviation": lambda x: x.std((2, 3)) + x.transpose(2, 3).var(),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_sizes_that_it_works_out_in_floats(name):
    model = type("Model", (torch.nn.Module,), {"forward": lambda _, x: FUNCTIONS[name](x)})()
    sizes = (dict.fromkeys((2, 3), torch.export.Dim.AUTO),)
    program = torch.export.export(model, (torch.randn(1, 2, 10, 13),), dynamic_shapes=sizes)
    module, written = fx.export_and_import(program, output_type="linalg-on-tensors"), io.BytesIO()
    module.operation.write_bytecode(written)
    for form, shape in [(str(module), (8, 11)), (written.getvalue(), (13, 6))]:
        x = torch.randn(1, 2, *shape)
        torch.testing.assert_close(tosac.compile(form, device="sim")(x)[0], model(x))
