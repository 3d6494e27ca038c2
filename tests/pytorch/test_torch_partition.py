"""What tosac lacks runs in PyTorch, between its pieces."""

import warnings

import pytest
import torch
from torch import nn

import tosac
from torch_helpers import same


@torch.library.custom_op("test::halved", mutates_args=())
def halved(x: torch.Tensor) -> torch.Tensor:
    return x / 2


halved.register_fake(torch.empty_like)


class Inner(nn.Module):
    def forward(self, x):
        return halved(torch.linalg.inv(x @ x.T + torch.eye(len(x))).T).sin()


def compiled_with_warnings(function, *calls, **keywords):
    compiled = torch.compile(function, backend="tosac", fullgraph=True, **keywords)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for arguments in calls:
            results = []
            for callee in (compiled, function):
                torch.manual_seed(1)
                own = [each.clone() for each in arguments]
                results.append((callee(*own), own))
            same(*results)
    return [str(each.message) for each in caught if each.category is tosac.FallbackWarning]


def test_one_warning_names_the_operations_their_places_and_their_share(programs):
    model, calls = nn.Sequential(nn.Linear(5, 5), Inner()), [[torch.randn(n, 5)] for n in (3, 4)]
    (message,) = compiled_with_warnings(model, *calls, dynamic=True)
    assert len(programs) == 2
    assert "2 of a graph's 7 operations (29%)" in message
    line = Inner.forward.__code__.co_firstlineno + 1
    assert f"aten.linalg_inv_ex in 1 at test_torch_partition.py:{line}: it has no rule" in message
    assert "test.halved in 1 at" in message


def test_random_numbers_keep_their_order_and_updates_come_last(programs):
    def function(x):
        late = torch.randn_like(x.sin()).exp()
        early = torch.rand(3)
        return x.mul_(2)[1:], late + early

    assert len(compiled_with_warnings(function, [torch.randn(3)], [torch.randn(3)])) == 1
    assert len(programs) == 2


def test_a_size_that_comes_from_values_is_a_dynamic_one(programs):
    def function(x):
        chosen = x[x.sum(1) > 0]
        return (chosen * 2).softmax(1), chosen.sum(0)

    calls = [[x] for x in (torch.randn(9, 3), -torch.ones(9, 3), torch.ones(9, 3))]
    assert len(compiled_with_warnings(function, *calls)) == 1
    assert len(programs) == 2


def test_arguments_that_share_memory_see_each_others_updates():
    def function(x, y):
        x.add_(1)
        return y * 2

    results = []
    for callee in (torch.compile(function, backend="tosac"), function):
        whole = torch.arange(6.0)
        results.append((callee(whole[:4], whole[2:]), whole))
    same(*results)


@pytest.mark.parametrize("device", [None, "sim"])
def test_sim_is_warned_of_once_unless_it_was_asked_for(device):
    from tosac._torch import version

    version._warn_of_sim.cache_clear()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for function in (torch.sin, torch.cos):
            options = {"device": device} if device else None
            torch.compile(function, backend="tosac", options=options)(torch.ones(2))
    has_gpu = tosac.compile("func.func @main() {\nreturn }").device != "sim"
    assert sum("simulator" in str(each.message) for each in caught) == (not device and not has_gpu)


def test_a_long_compile_shows_progress_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr("tosac._torch.progress.QUIET_SECONDS", 0)
    for is_terminal in (False, True):
        monkeypatch.setattr("sys.stderr.isatty", lambda is_terminal=is_terminal: is_terminal)
        torch.compiler.reset()
        torch.compile(torch.tanh, backend="tosac", options={"cache": False})(torch.ones(2))
        assert ("tosac: compiling a graph" in capsys.readouterr().err) == is_terminal
