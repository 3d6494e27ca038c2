"""Programs with more tensors than one kernel may bind: Metal allows 31 buffers."""

import functools
import json

import pytest

import tosa_operations as op
from tosa_program import Program
from tosac_tools.program import tosac
from tosac_tools.targets import METAL

COUNT = 40


def summed(p):
    p.expect(functools.reduce(op.add, [p.random("f32", 3, 8) for _ in range(COUNT)]))


def joined(p):
    p.expect(op.concat([p.random("f32", 3, 2) for _ in range(COUNT)], 1))


def spread(p):
    x = p.random("f32", 3, 8)
    p.expect(*[op.add(x, p.random("f32", 3, 8)) for _ in range(COUNT)])


@pytest.mark.on_source(3, 3, targets=[METAL])
@pytest.mark.parametrize("make", [summed, joined, spread])
def test_kernels_keep_to_the_limit(make, target, tmp_path):
    make(p := Program())
    p.check()
    (tmp_path / "model.mlir").write_text(p.text())
    tosac("compile", tmp_path / "model.mlir", "-o", tmp_path / "bundle")
    kernels = json.loads((tmp_path / "bundle/manifest.json").read_text())["kernels"]
    assert max(len(kernel["bindings"]) for kernel in kernels) <= 30
