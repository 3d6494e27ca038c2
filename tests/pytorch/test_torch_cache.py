"""The cache of translated graphs."""

import pytest
import torch

from torch_helpers import same, strict


@pytest.fixture
def traces(monkeypatch):
    """One for each graph that goes through AOTAutograd."""
    from tosac import _torch

    made, own = [], _torch.aot_autograd
    monkeypatch.setattr(_torch, "aot_autograd", lambda **named: made.append(1) or own(**named))
    return made


def anew(function, folder, *arguments, **options):
    torch.compiler.reset()
    mine = [each.clone() for each in arguments]
    same(
        (strict(function, cache=folder, **options)(*mine), mine),
        (function(*arguments), list(arguments)),
    )


def test_a_hit_skips_functionalization_and_still_updates_its_arguments(traces, tmp_path):
    def function(x, y):
        return x.add_(1).sum(0), y.T, y * 2

    for _ in range(2):
        anew(function, tmp_path, torch.randn(3, 4), torch.randn(2, 5))
    assert len(traces) == 1
    anew(function, tmp_path, torch.randn(3, 4), torch.randn(5, 2).T)
    anew(function, tmp_path, torch.randn(3, 4).double(), torch.randn(2, 5))
    assert len(traces) == 3
    for file in tmp_path.glob("graph-*"):
        file.write_bytes(file.read_bytes()[:-9])
    anew(function, tmp_path, torch.randn(3, 4), torch.randn(2, 5))
    assert len(traces) == 4


def test_a_hit_keeps_the_guards_that_its_translation_needed(traces, tmp_path):
    """The number of rounds of this scan depends on its length."""

    def function(x):
        return x.logcumsumexp(0)

    for length in (3, 4, 7):
        anew(function, tmp_path, torch.randn(length), dynamic=True)
    assert len(traces) == 2
    torch.compiler.reset()
    compiled = strict(function, dynamic=True, cache=tmp_path)
    for length in (3, 8, 20):
        x = torch.randn(length)
        same(compiled(x), function(x))
    assert len(traces) == 3


def test_frozen_weights_are_not_in_a_graphs_entry(traces, tmp_path):
    for _ in range(2):
        anew(torch.nn.Linear(20, 3), tmp_path, torch.randn(2, 20), freeze=True)
    assert len(traces) == 1
