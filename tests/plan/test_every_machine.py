"""However little room a machine has, each product and attention has a schedule there."""

import pytest

import tosa_operations as op
from test_attention import attend, heads
from test_sibling_products import expect_gated
from tosa_program import Program
from tosac_tools.program import tosac, write_program

MACHINES = {
    "ptx": ["sm_75", "sm_80", "sm_90a"],
    "hip": ["gfx942", "gfx1100"],
    "metal": ["apple7"],
    "spirv": ["vulkan1.1-min", "vulkan1.1", "vulkan1.2", "vulkan1.3-coop8", "vulkan1.3-coop16"],
}
MACHINES["spirv"] += ["vulkan1.3-coop16x8x16-8", "vulkan1.3-coop8x16x16-16"]


@pytest.mark.parametrize(
    ("name", "arch"), [(name, it) for name, all in MACHINES.items() for it in all]
)
def test_all_can_be_planned(name, arch, tmp_path):
    p = Program()
    for element in ("f32", "f16", "bf16", "i8"):
        for m, k, n in [(2, 1, 2), (70, 40, 50), (3, 601, 9)]:
            p.expect(op.matmul(p.random(element, 2, m, k), p.random(element, 2, k, n)))
        if element != "i8":
            expect_gated(p.random(element, 1, 33, 50), 67)
            x = p.random(element, 1, 40, 64)
            p.expect(*(op.matmul(x, p.random(element, 1, 64, 24)) for _ in range(3)))
            for sizes in [(1, 9, 7, 3), (1, 40, 50, 256), (1, 2, 33, 250)]:
                p.expect(attend(*heads(p, element, *sizes)))
    model, _ = write_program(tmp_path, p.text(), [])
    passes = "tosac-lower-pipeline,tosac-fuse-pipeline,tosac-show-plans"
    plans = tosac("opt", model, "--target", name, "--arch", arch, "--pass-pipeline", passes)
    assert plans.count(": attention, ") == 9 and plans.count(": contract, ") >= 18
