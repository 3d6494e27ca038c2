"""Symbolic sizes: one program serves them all."""

import pytest
import torch
import transformers
from torch.nn import functional as F

from torch_helpers import same, strict
from tosac_tools.architectures import GROUPED, ids


@pytest.mark.parametrize(
    "function",
    [
        lambda x: torch.cat([x, x[:, -1:]], 1).flatten(1).softmax(1) / x.shape[1],
        lambda x: x[:, 1::2].cumsum(1) * x.shape[1] ** -0.5 + torch.arange(x.shape[2]),
        lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True, scale=0.3).flip(1).tril(),
        lambda x: F.max_pool2d(F.pad(x, (1, 2), "reflect"), 3, 1, 1).mean((1, 2)),
        lambda x: [F.interpolate(x[None], None, 1.5, it) for it in ("nearest", "bilinear")],
    ],
)
def test_a_size_that_changes_needs_no_new_program(function, programs):
    compiled = strict(function, dynamic=True)
    for shape in [(3, 11, 7), (5, 12, 9), (2, 29, 6)]:
        x = torch.randn(shape)
        same(compiled(x), function(x))
    assert len(programs) == 1


def test_an_integer_argument_is_a_number_of_the_program(programs):
    def function(x, count):
        return x * count + count // 3

    compiled, x = strict(function, dynamic=True), torch.arange(5)
    for count in (3, 40, -7, -2, 2**40, 9):
        same(compiled(x, count), function(x, count))
    assert len(programs) == 3


def test_a_tensor_that_outgrows_32_bit_indices_gets_a_program_for_that(programs, monkeypatch):
    """Its calls are not made: sim would take minutes."""
    compiled = strict(lambda x: (x + x.T).flatten().cumsum(0)[-1] + 1, dynamic=True)
    same(compiled(torch.ones(3, 1)), torch.tensor(19.0))
    monkeypatch.setattr("tosac.Program._repeated", lambda *_: lambda *_: None)
    compiled(torch.ones(50_000, 1))
    small, large = programs
    assert small.source != large.source


def test_generate_compiles_nothing_after_its_third_token(programs):
    config = transformers.LlamaConfig(**{**GROUPED, "num_hidden_layers": 1, "eos_token_id": None})
    model, prompt, counts = transformers.LlamaForCausalLM(config).eval(), ids(1, 5), []
    want = model.generate(prompt, max_new_tokens=12, do_sample=False)
    model.forward = torch.compile(model.forward, backend="tosac", options={"strict": True})
    model.register_forward_hook(lambda *_: counts.append(len(programs)))
    same(model.generate(prompt, max_new_tokens=12, do_sample=False), want)
    assert counts[0] > 0
    assert counts[2:] == [counts[2]] * 10


def test_a_dynamic_window_that_is_shorter_than_any_vector():
    x = torch.randn(2, 3, 8, 8)
    same(
        strict(F.adaptive_avg_pool2d, dynamic=True)(x, (None, 7)),
        F.adaptive_avg_pool2d(x, (None, 7)),
    )
