"""The runtime's own PTX kernel. The runtime's tests run it on sim."""

import pytest

from tosac_tools import ROOT, tools
from tosac_tools.testing import require_tool


@pytest.mark.parametrize("arch", tools.ARCHITECTURES)
def test_ptxas_accepts_it(arch):
    ptx = (ROOT / "crates/runtime/src/device/gpu/strided.ptx").read_text()
    assert "0 bytes stack frame" in tools.assemble(require_tool("ptxas"), ptx, arch)
