"""LSTM, GRU and plain recurrent layers, as loops over time."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule
from torch.nn import functional

from ..ir import control, emit
from ..unsupported import UnsupportedError
from .table import Rules, wide

aten = torch.ops.aten
RULES = Rules()
States = Sequence[Tensor]


def _lstm_cell(given: Tensor, recurrent: Tensor, states: States) -> States:
    admit, keep, new, show = (given + recurrent).chunk(4, 1)
    cell = keep.sigmoid() * states[-1] + admit.sigmoid() * new.tanh()
    return show.sigmoid() * cell.tanh(), cell


def _gru_cell(given: Tensor, recurrent: Tensor, states: States) -> States:
    (reset, keep, new), (own_reset, own_keep, own_new) = given.chunk(3, 1), recurrent.chunk(3, 1)
    new = (new + (reset + own_reset).sigmoid() * own_new).tanh()
    return [new + (keep + own_keep).sigmoid() * (states[0] - new)]


# Each takes the input's share of the gates, the last output's, and the states.
_CELLS: dict[str, Callable[[Tensor, Tensor, States], States]] = {
    "lstm": _lstm_cell,
    "gru": _gru_cell,
    "rnn_tanh": lambda given, recurrent, _: [(given + recurrent).tanh()],
    "rnn_relu": lambda given, recurrent, _: [(given + recurrent).relu()],
}


def _fused_cell(kind: str) -> Callable[..., tuple[Tensor | None, ...]]:
    """The last result serves the backward pass."""

    def rule(given: Tensor, recurrent: Tensor, state: Tensor, *biases: Tensor | None) -> Any:
        pairs = zip((given, recurrent), (*biases, None, None), strict=False)
        first, second = (
            it.to(wide(it.dtype)) + (0 if bias is None else bias) for it, bias in pairs
        )
        return *(each.to(state.dtype) for each in _CELLS[kind](first, second, [state])), None

    return rule


RULES.rewrite(aten._thnn_fused_lstm_cell.default)(_fused_cell("lstm"))
RULES.rewrite(aten._thnn_fused_gru_cell.default)(_fused_cell("gru"))


def _direction(
    kind: str, x: Tensor, states: States, weights: States, has_biases: bool, is_reversed: bool
) -> tuple[Tensor, States]:
    """One direction of one layer. Time is the first axis."""
    dtype, (of_input, of_state, *rest) = wide(x.dtype), weights
    biases, projections = (rest[:2], rest[2:]) if has_biases else ([None, None], rest)

    def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        return functional.linear(
            x.to(dtype), weight.to(dtype), None if bias is None else bias.to(dtype)
        )

    given = linear(x.flip(0) if is_reversed else x, of_input, biases[0])

    def step(time: str, outputs: Tensor, *states: Tensor) -> States:
        own, recurrent = (
            emit.sliced(given, 0, time, 1).squeeze(0),
            linear(states[0], of_state, biases[1]),
        )
        output, *others = _CELLS[kind](own, recurrent, [each.to(dtype) for each in states])
        output = (linear(output, projections[0]) if projections else output).to(x.dtype)
        return emit.inserted(outputs, output.unsqueeze(0), 0, time), output, *others

    start = (
        x.new_zeros(x.shape[0], *states[0].shape),
        states[0],
        *(it.to(dtype) for it in states[1:]),
    )
    outputs, *last = control.counted(x.shape[0], start, step)
    return outputs.flip(0) if is_reversed else outputs, [each.to(x.dtype) for each in last]


def layers(
    kind: str,
    x: Tensor,
    states: States,
    weights: States,
    has_biases: bool,
    depth: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> list[Tensor]:
    if dropout and train and depth > 1:
        raise UnsupportedError("it has dropout; call model.eval()")
    x, directions, last = x.transpose(0, 1) if batch_first else x, 1 + bidirectional, []
    count = len(weights) // (depth * directions)
    for layer in range(depth):
        outputs = []
        for number in range(layer * directions, (layer + 1) * directions):
            own, first = weights[number * count :][:count], [each[number] for each in states]
            output, ends = _direction(kind, x, first, own, has_biases, bool(number % directions))
            outputs.append(output)
            last.append(ends)
        x = torch.cat(outputs, 2)
    return [x.transpose(0, 1) if batch_first else x, *map(torch.stack, zip(*last, strict=True))]


for _kind in _CELLS:
    RULES.rewrite(getattr(aten, _kind).input)(
        lambda x, states, *rest, kind=_kind: layers(
            kind, x, states if kind == "lstm" else [states], *rest
        )
    )

# AOTAutograd would unroll PyTorch's own operations, but not this one.
_LIBRARY = torch.library.Library("tosac", "FRAGMENT")
_LIBRARY.define(
    "recurrent(str kind, Tensor x, Tensor[] states, Tensor[] weights, bool has_biases, int layers,"
    " float dropout, bool train, bool bidirectional, bool batch_first) -> Tensor[]"
)
_WHOLE = torch.ops.tosac.recurrent.default


def _in_eager(kind: str, x: Tensor, states: States, *rest: Any) -> list[Tensor]:
    given = getattr(torch, kind)(x, states if kind == "lstm" else states[0], *rest)
    return [
        like.copy_(each) for like, each in zip(_results(kind, x, states, *rest), given, strict=True)
    ]


def _results(_: str, x: Tensor, states: States, *rest: Any) -> list[Tensor]:
    """As eager lays them out."""
    *_rest, bidirectional, batch_first = rest
    shape = (
        x.shape[int(batch_first)],
        x.shape[not batch_first],
        states[0].shape[2] * (1 + bidirectional),
    )
    output = x.new_empty(shape)
    return [
        output.transpose(0, 1) if batch_first else output,
        *(it.new_empty(it.shape) for it in states),
    ]


_LIBRARY.impl("recurrent", _in_eager, "CompositeExplicitAutograd")
torch.library.register_fake(_WHOLE, _results, lib=_LIBRARY)


def keep_whole(module: GraphModule) -> None:
    """In a graph of Dynamo's. Packed sequences, and layers under autocast, are still unrolled."""
    for kind in _CELLS if not torch._C._is_any_autocast_enabled() else ():
        for node in module.graph.find_nodes(op="call_function", target=getattr(torch, kind)):
            is_plain = len(node.args) == 9 and isinstance(node.args[3], bool)
            if is_plain and all(user.target is operator.getitem for user in node.users):
                x, states, weights, has_biases, depth, dropout, *rest = node.args
                states = [*states] if kind == "lstm" else [states]
                node.target, node.args = (
                    _WHOLE,
                    (kind, x, states, [*weights], has_biases, depth, float(dropout), *rest),
                )
                module.recompile()
