"""What only a GPU's graphs have, on fake CUDA tensors, and calls on the mock driver."""

import gc
import operator
import weakref

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.passes.fake_tensor_prop import FakeTensorProp
from torch.nn import functional as F

import tosac
from tosac._torch import version
from tosac._torch.options import Options
from tosac._torch.plan import plan
from tosac_tools import mock_torch

aten = torch.ops.aten


def planned(call, *arguments):
    """Of a graph of one operation on fake CUDA tensors. `call` has it, with its arguments."""
    (operation, rest, named), graph = call, torch.fx.Graph()
    tensors = [graph.placeholder(f"x{number}") for number in range(len(arguments))]
    result = graph.call_function(operation, (tensors[0], *rest(*tensors[1:])), named)
    result = graph.call_function(operator.getitem, (result, 0))
    dense = {"memory_format": torch.contiguous_format}
    graph.output((graph.call_function(aten.clone.default, (result,), dense),))
    module = torch.fx.GraphModule({}, graph)
    with FakeTensorMode() as mode:
        fakes = [torch.empty(each.shape, dtype=each.dtype, device="cuda") for each in arguments]
    FakeTensorProp(module, mode).propagate_dont_convert_inputs(*fakes)
    return plan(module, ())


def first(operation, *rest, **named):
    return operation.default, lambda *tensors: (*tensors, *rest), named


def on_sim(call, *arguments):
    made = planned(call, *arguments)
    assert not made.lacking
    (piece,) = made.pieces
    assert piece.device.type == "cuda"
    return tosac.compile(piece.text, device="sim")(*arguments)[0]


@pytest.fixture
def gru_shapes():
    """PyTorch finds these by running the kernel, for which it needs a GPU."""
    with torch.library._scoped_library("aten", "IMPL") as library:
        shapes = lambda gates, _, state, *__: (torch.empty_like(state), torch.empty_like(gates))  # noqa: E731
        library.impl("_thnn_fused_gru_cell", shapes, "Meta")
        yield


def test_rms_norm():
    x, weight = torch.randn(3, 8), torch.randn(8)
    got = on_sim((aten._fused_rms_norm.default, lambda weight: ([8], weight, 1e-3), {}), x, weight)
    torch.testing.assert_close(got, F.rms_norm(x, [8], weight, 1e-3))


@pytest.mark.parametrize("kind", ["lstm", "gru"])
def test_fused_cells(kind, gru_shapes):
    cell = (torch.nn.LSTMCell if kind == "lstm" else torch.nn.GRUCell)(3, 8)
    x, hidden, state = torch.randn(2, 3), torch.randn(2, 8), torch.randn(2, 8)
    gates = x @ cell.weight_ih.T, hidden @ cell.weight_hh.T
    operation = getattr(aten, f"_thnn_fused_{kind}_cell")
    last = state if kind == "lstm" else hidden
    given = *gates, last, cell.bias_ih, cell.bias_hh
    want = cell(x, (hidden, state))[0] if kind == "lstm" else cell(x, hidden)
    torch.testing.assert_close(on_sim(first(operation), *given), want)


@pytest.mark.parametrize(("queries", "keys"), [(3, 7), (7, 3)])
@pytest.mark.parametrize(
    ("kernel", "is_from_lower_right"),
    [
        (first(aten._scaled_dot_product_flash_attention, 0.0, True, scale=0.3), True),
        (
            first(aten._scaled_dot_product_efficient_attention, None, False, 0.0, True, scale=0.3),
            False,
        ),
        (first(aten._scaled_dot_product_cudnn_attention, None, False, 0.0, True, scale=0.3), False),
    ],
)
def test_attention_kernels(kernel, is_from_lower_right, queries, keys):
    q, (k, v) = torch.randn(1, 2, queries, 8), torch.randn(2, 1, 2, keys, 8)
    seen = torch.ones(queries, keys).tril((keys - queries) * is_from_lower_right).bool()
    want = F.scaled_dot_product_attention(q, k, v, seen, scale=0.3)
    torch.testing.assert_close(on_sim(kernel, q, k, v), want)


@pytest.mark.parametrize(
    "kernel",
    [
        first(
            aten._flash_attention_forward,
            None,
            None,
            4,
            6,
            0.0,
            True,
            False,
            window_size_left=2,
            window_size_right=0,
        ),
        first(
            aten._efficient_attention_forward, None, None, None, None, None, 0.0, 2, window_size=3
        ),
    ],
)
def test_the_kernels_below_them_take_a_window(kernel):
    q, (k, v) = torch.randn(1, 4, 2, 8), torch.randn(2, 1, 6, 2, 8)
    heads_first = (each.transpose(1, 2) for each in (q, k, v))
    want = F.scaled_dot_product_attention(*heads_first, torch.ones(4, 6).tril(2).triu(0).bool())
    torch.testing.assert_close(on_sim(kernel, q, k, v), want.transpose(1, 2))


def test_a_program_that_was_captured_is_never_freed(programs, monkeypatch):
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda _: 1, raising=False)
    (piece,) = planned(first(aten.sort), torch.ones(2)).pieces
    for is_captured in (True, False):
        monkeypatch.setattr("tosac._pytorch.is_capturing", lambda _, it=is_captured: it)
        version._Loaded(piece, [], Options(device="sim"))((torch.ones(2),), (torch.ones(2),))
    captured, other = map(weakref.ref, programs)
    programs.clear()
    gc.collect()
    assert captured() is not None and other() is None


def test_a_repeated_call_on_the_callers_weights_is_a_graph():
    *_, replays = mock_torch.figures("time")
    assert replays > 1000


def test_two_frozen_graphs_share_their_weights():
    first, second = mock_torch.figures("share")
    # The workspace is its own.
    assert first > 8 and second == 1
