"""Decides which nodes tosac computes, and in which order its pieces and PyTorch take turns."""

import operator
from collections import Counter
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.fx import GraphModule, Node

from .translate import Translator, is_scalar, is_size_assertion, name_of, origin, value_of
from .unsupported import UnsupportedError

aten = torch.ops.aten
# What they give depends on where their operand starts in its storage, which no guard sees.
_READ_OFFSETS = (
    aten.as_strided.default,
    aten.as_strided_copy.default,
    aten.as_strided_scatter.default,
)
_MOST_NAMED = 8


@dataclass
class Partition:
    # Nodes in the order to run them: PyTorch's in even turns, and a piece in each odd one. A view
    # is in none, since whoever needs it makes it, unless only PyTorch can.
    turns: list[list[Node]] = field(default_factory=list)
    # The operations that tosac lacks, each with the cause.
    lacking: dict[Node, str] = field(default_factory=dict)
    gpu: torch.device | None = None

    def summary(self) -> str:
        """Empty if there is nothing to say."""
        if not self.lacking:
            return ""
        ours = sum(
            node.target is not operator.getitem for turn in self.turns[1::2] for node in turn
        )
        count, whole = len(self.lacking), len(self.lacking) + ours
        firsts = {(name_of(node), why): node for node, why in reversed(self.lacking.items())}
        kinds = Counter((name_of(node), why) for node, why in self.lacking.items())
        lines = [
            f"\n  {origin(firsts[kind])}{f', and {number - 1} more' * (number > 1)}: {kind[1]}"
            for kind, number in kinds.most_common(_MOST_NAMED)
        ]
        rest = f"\n  and {len(kinds) - _MOST_NAMED} other kinds" * (len(kinds) > _MOST_NAMED)
        return (
            f"{count} of a graph's {whole} operations ({count / whole:.0%}):{''.join(lines)}{rest}"
        )


def is_view(node: Node) -> bool:
    if node.target is operator.getitem:
        return is_view(node.args[0])
    return bool(getattr(node.target, "is_view", False))


def base_of(node: Node) -> Node:
    return base_of(node.args[0]) if is_view(node) else node


def _is_write_back(node: Node) -> bool:
    """AOTAutograd ends a graph with one for each argument that it changes."""
    return node.target is aten.copy_.default and node.args[0].op == "placeholder"


def _gpus(node: Node) -> set[torch.device]:
    values = (value_of(each) for each in (node, *node.all_input_nodes))
    return {each.device for each in values if isinstance(each, Tensor) and each.is_cuda}


def partition(module: GraphModule, translator: Translator) -> Partition:
    result = Partition()
    # When each value is there. PyTorch keeps the order of its own, which may draw random numbers.
    ready: dict[Node, int] = {}
    placed: set[Node] = set()
    latest = 0

    def place(node: Node, turn: int) -> None:
        result.turns.extend([] for _ in range(turn + 1 - len(result.turns)))
        result.turns[turn].append(node)
        ready[node] = turn
        placed.add(node)

    def why_not(node: Node) -> str | None:
        result.gpu = result.gpu or min(_gpus(node), key=str, default=None)
        if _gpus(node) - {result.gpu}:
            return "it is on another GPU"
        if node.target in _READ_OFFSETS and base_of(node.args[0]).op == "placeholder":
            return "it reads an argument's storage"
        try:
            translator.callee(node)
        except UnsupportedError as error:
            return str(error)
        return None

    ends = []
    for node in module.graph.nodes:
        turn = ready[node] = max((ready[each] for each in node.all_input_nodes), default=0)
        if node.op != "call_function" or is_scalar(node):
            continue
        if _is_write_back(node):
            ends.append(node)
        elif node.target is operator.getitem:
            if node.args[0] in placed:
                place(node, turn)
        elif is_size_assertion(node):
            if node.target is aten._assert_scalar.default:
                place(node, turn + turn % 2)
        elif why := why_not(node):
            latest = max(latest, turn + turn % 2)
            place(node, latest)
            if not is_view(node):
                result.lacking[node] = why
        elif not is_view(node):
            place(node, turn | 1)
    last = len(result.turns) // 2 * 2
    for node in ends:
        place(node, last)
    return result
