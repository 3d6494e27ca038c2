"""Whole models against eager: compiled strictly, with frozen weights, and exported."""

import pytest
import torch
from torch.utils._pytree import tree_leaves

import tosac
from tosac_tools.architectures import ARCHITECTURES, example
from tosac_tools.tools import is_full_run

WAYS = ["strict", "frozen", "exported"]
ALWAYS = [
    ("mixtral", "strict"),
    ("speech", "exported"),
    ("recommender", "frozen"),
    ("graph", "strict"),
    ("solver", "exported"),
    ("sampler", "strict"),
]


def tensors(value):
    return [each for each in tree_leaves(value) if isinstance(each, torch.Tensor)]


@pytest.mark.parametrize(
    ("name", "way"),
    [(name, way) for name in ARCHITECTURES for way in WAYS] if is_full_run() else ALWAYS,
)
def test_a_model_matches_eager(name, way, tmp_path):
    model, inputs = example(name)
    want = tensors(model(**inputs))
    if way == "exported":
        tosac.export(model, inputs, tmp_path / "model.mlir")
        got = tosac.compile(tmp_path / "model.mlir")(*tensors(inputs))
    else:
        options = {"strict": True, "freeze": way == "frozen", "device": "sim"}
        with torch._dynamo.config.patch(allow_rnn=True):
            got = torch.compile(model, backend="tosac", fullgraph=True, options=options)(**inputs)
    for one, wanted in zip(tensors(got), want, strict=True):
        scale = wanted.abs().float().mean().item()
        torch.testing.assert_close(one, wanted, rtol=1e-4, atol=1e-4 * scale)
