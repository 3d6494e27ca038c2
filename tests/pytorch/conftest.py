"""These tests run under scripts/torch-python."""

import pytest
import torch

from tosac_tools.python_package import make_importable

make_importable()


@pytest.fixture(autouse=True)
def fresh_inference():
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield
