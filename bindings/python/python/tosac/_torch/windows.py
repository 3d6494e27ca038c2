"""Turns an assignment to a part of an argument into one write, which touches only that part.

In a pure graph, `cache[layer, :, a:b] = k` is a scatter for each index, and each makes anew all
that its view holds.
"""

import sys
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from .distinct import are_distinct
from .ir.value import spelling
from .partition import is_view, is_write_back
from .rules import scatter
from .translate import value_of

aten = torch.ops.aten
_SCATTERS = (aten.select_scatter.default, aten.slice_scatter.default)
_SELECTS = (aten.select.int, aten.select_scatter.default)
_FILLS = (aten.copy.default, aten.fill.Tensor, aten.fill.Scalar)
_BY_INDEX = (aten.index_copy.default, aten.index_put.default)
_WRITES = (*_SCATTERS, *_BY_INDEX, aten.scatter.src, aten.index_add.default)
# An axis, and for it one index, or a list of a start, an end and a step.
Cut = tuple[int, Any]


def rewrite(module: GraphModule) -> None:
    for end in [*filter(is_write_back, module.graph.nodes)]:
        chain = [end.args[1]]
        while chain[-1].target in _WRITES or is_view(chain[-1]):
            chain.append(chain[-1].args[0])
        if chain[-1] is end.args[0]:
            for node in chain:
                if node.target in _SCATTERS:
                    _join(node)


def _cuts(node: Node) -> list[Cut]:
    """Of a slice, a select, or their scatter. There is none if it takes everything."""
    given = node.args[2 if node.target in _SCATTERS else 1 :]
    defaults: list[Any] = [0, None, None, 1]
    dim, *rest = list(given) + defaults[len(given) :]
    axis = dim % value_of(node.args[0]).dim()
    if node.target in _SELECTS:
        return [(axis, rest[0])]
    return [] if _spelled(rest) in ([0, sys.maxsize, 1], [None, None, 1]) else [(axis, rest)]


def _spelled(operand: Any) -> Any:
    if isinstance(operand, list | tuple):
        return [*map(_spelled, operand)]
    return spelling(value_of(operand)) if isinstance(operand, Node) else operand


def _is_window(view: Node, whole: Node, cuts: Sequence[Cut]) -> bool:
    own: list[Cut] = []
    while view is not whole:
        if view.target in (aten.select.int, aten.slice.Tensor) and not view.kwargs:
            own = _cuts(view) + own
        elif view.target is not aten.alias.default:
            return False
        view = view.args[0]
    return bool(_spelled(own) == _spelled(cuts))


def _join(node: Node) -> None:
    whole, inner, cuts = node.args[0], [node], list[Cut]()
    while (last := inner[-1]).target in _SCATTERS:
        if last.kwargs or not _is_window(last.args[0], whole, cuts):
            return
        cuts += _cuts(last)
        inner.append(last.args[1])
    # `free` has the axes that the innermost view keeps.
    window: list[Any] = [None] * value_of(whole).dim()
    free = [*range(len(window))]
    for axis, cut in cuts:
        if window[free[axis]] is not None:
            return
        window[free[axis]] = cut
        if not isinstance(cut, list):
            del free[axis]
    if last.target in _FILLS:
        operands: tuple[Any, ...] = (last,)
    elif not (
        last.target in _BY_INDEX
        and _is_window(last.args[0], whole, cuts)
        and (operands := _indexed(last, window, free))
    ):
        return
    used = [each for it in inner for each in it.all_input_nodes]
    if cuts and not free_unbacked_symbols([*map(value_of, used)]):
        node.target, node.args = scatter.in_window, (whole, window, *operands)
        for each in inner[1:]:
            if not each.users:
                node.graph.erase_node(each)


def _indexed(node: Node, window: Sequence[Any], free: Sequence[int]) -> tuple[Any, ...]:
    """The last operands of `in_window`, if one vector indexes an axis that is not cut."""
    is_put = node.target is aten.index_put.default
    if is_put:
        _, indices, new, *accumulates = node.args
        given = [(axis, each) for axis, each in enumerate(indices) if each is not None]
    else:
        (_, dim, places, new), accumulates = node.args, []
        given = [(dim, places)]
    (axis, places), like = given[0], value_of(given[0][1])
    is_vector = isinstance(like, Tensor) and like.dim() == 1 and like.dtype.itemsize >= 4
    if len(given) > 1 or any(accumulates) or node.kwargs or not (is_vector and free):
        return ()
    size = value_of(node).shape[axis] if is_put else None
    is_whole = window[free[axis]] is None
    return (new, free[axis], places, is_put, are_distinct([places], [size])) if is_whole else ()
