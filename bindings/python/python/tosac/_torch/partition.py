"""Decides which nodes tosac computes, and in which order its pieces and PyTorch take turns."""

import operator
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.fx import GraphModule, Node

from .ir.value import is_empty, spelling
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
    # For a piece's turn, the write-backs that it does itself, by giving a result that memory.
    in_place: dict[int, list[Node]] = field(default_factory=dict)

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


def is_write_back(node: Node) -> bool:
    """AOTAutograd ends a graph with one for each argument that it changes."""
    return node.target is aten.copy_.default and node.args[0].op == "placeholder"


def _users(node: Node) -> Iterator[Node]:
    """Its own, and those of its views."""
    for user in node.users:
        yield user
        if is_view(user):
            yield from _users(user)


def _turn_in_place(end: Node, turns: Mapping[Node, int], last: int) -> int | None:
    """The piece that may write an argument's new value straight into it.

    Nothing may read the old value after that piece. Within it, the runtime sees to that.
    """
    old, new = end.args[:2]
    like, made = value_of(old), value_of(new)
    if any(user.target in _READ_OFFSETS for user in _users(new)):
        return None
    source = new
    while is_view(source) and source not in turns:
        source = source.args[0]
    layout = zip(like.shape, like.stride(), strict=True)
    is_plain = (
        turns.get(source, 0) % 2 == 1
        and (like.dtype, like.device) == (made.dtype, made.device)
        and [*map(spelling, like.shape)] == [*map(spelling, made.shape)]
        and not (like.is_conj() or like.is_neg() or is_empty(like.shape))
        and not any(spelling(stride) == 0 and spelling(size) != 1 for size, stride in layout)
    )
    readers = (
        user
        for user in _users(old)
        if not (user is end or is_view(user) or is_scalar(user) or is_size_assertion(user))
    )
    if is_plain and all(
        turns.get(it, last) <= turns[source] for it in readers if it.op != "output"
    ):
        return turns[source]
    return None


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
        if is_write_back(node):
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
    turns = {node: ready[node] for node in placed}
    for node in ends:
        if own := _turn_in_place(node, turns, last):
            result.in_place.setdefault(own, []).append(node)
        else:
            place(node, last)
    return result
