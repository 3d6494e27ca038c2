"""These tests run under scripts/torch-python."""

import pytest
import torch

from tosac_tools.python_package import make_importable

make_importable()


@pytest.fixture
def programs(monkeypatch):
    """Each that the back end compiles."""
    import tosac

    made = []

    def compile(*args, **kwargs):
        made.append(tosac.compile(*args, **kwargs))
        return made[-1]

    monkeypatch.setattr("tosac._torch.version.compile", compile)
    return made


@pytest.fixture(autouse=True)
def fresh_inference():
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield
