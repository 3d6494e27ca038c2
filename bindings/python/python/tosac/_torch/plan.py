"""A graph as programs for tosac, and the Python function that calls them and PyTorch in turn."""

import operator
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch import Tensor
from torch._guards import detect_fake_mode
from torch.fx import GraphModule, Node

from . import windows
from .dispatch import translating
from .ir import emit
from .ir.entry import Entry
from .ir.value import is_empty, plain, spelling
from .packed import Weight
from .partition import is_view, partition
from .translate import Translator, is_scalar, is_size_assertion, value_of
from .wrapper import Wrapper

# A dimension is less than this.
_LONGEST = 2**31


@dataclass(frozen=True)
class Piece:
    text: str
    constants: dict[str, Weight]
    # The positions of the arguments that are its other resources, by their names.
    frozen: dict[str, int]
    device: torch.device
    # Whether an earlier piece has changed an argument.
    is_after_write: bool


@dataclass(frozen=True)
class Plan:
    # Defines `call`, which takes the graph's arguments, and uses the globals `pieces` and `held`.
    source: str
    pieces: list[Piece]
    # What PyTorch's part needs of the graph: constants, subgraphs and functions.
    held: list[Any]
    # What tosac lacks, if anything.
    lacking: str


def shape_env_of(module: GraphModule) -> Any:
    mode = detect_fake_mode([*map(value_of, module.graph.find_nodes(op="placeholder"))])
    return mode and mode.shape_env


def plan(module: GraphModule, frozen: Collection[int]) -> Plan:
    """`module` is of pure ATen. `frozen` has the positions of the arguments to compile in."""
    windows.rewrite(module)
    sizes = shape_env_of(module)
    while True:
        # A rule may fix a size, which changes the types of what was written before.
        replaced = len(sizes.replacements) if sizes else 0
        made = _plan(module, frozen, sizes)
        if not sizes or len(sizes.replacements) == replaced:
            return made


def _plan(module: GraphModule, frozen: Collection[int], sizes: Any) -> Plan:
    translator, arguments = Translator(), module.graph.find_nodes(op="placeholder")
    constant = {arguments[i]: i for i in frozen if _is_fixed(value_of(arguments[i]))}
    wrapper, pieces = Wrapper(module), list[Piece]()
    with translating():
        parts = partition(module, translator)
        for number, turn in enumerate(parts.turns):
            if number % 2 == 0:
                for node in turn:
                    wrapper.run(node)
            elif turn:
                ends = parts.in_place.get(number, [])
                writer = _PieceWriter(turn, ends, wrapper, translator, constant, sizes)
                is_after_write = min(parts.in_place, default=number) < number
                pieces.append(writer.write(len(pieces), parts.gpu, is_after_write))
    return Plan(wrapper.source(), pieces, wrapper.held, parts.summary())


def _is_fixed(value: Any) -> bool:
    return isinstance(value, Tensor) and all(isinstance(plain(it), int) for it in value.shape)


def _are_alike(first: Node, second: Node) -> bool:
    own, other = ([*map(spelling, value_of(it).stride())] for it in (first, second))
    return own == other


def _memory_order(tensor: Tensor) -> list[int]:
    """Its axes from the longest stride on. A guess will do: the runtime sees the true strides."""

    def guess(size: Any) -> Any:
        return size if isinstance(size, int) else size.node.hint

    strides = [*map(guess, tensor.stride())]
    moving = [axis for axis, size in enumerate(tensor.shape) if guess(size) != 1]
    if None in strides or 0 in strides:
        return [*range(tensor.dim())]
    ordered = iter(sorted(moving, key=lambda axis: -strides[axis]))
    return [next(ordered) if axis in moving else axis for axis in range(tensor.dim())]


class _PieceWriter:
    def __init__(
        self,
        nodes: Sequence[Node],
        ends: Sequence[Node],
        wrapper: Wrapper,
        translator: Translator,
        constant: dict[Node, int],
        sizes: Any,
    ) -> None:
        """`ends` are the write-backs that it does in place."""
        self._nodes, self._wrapper, self._translator = nodes, wrapper, translator
        self._ends = ends
        # The new values that others may read from the arguments, which are laid out as they expect.
        self._kept = {new: old for old, new, *_ in (it.args for it in ends) if _are_alike(old, new)}
        self._own, self._constant, self._sizes = set(nodes), constant, sizes
        self._entry = Entry(self._carry)
        self._values: dict[Node, Any] = {}
        self._inputs: list[str] = []
        self._carried: list[Any] = []
        self._frozen: dict[str, int] = {}

    def write(self, number: int, gpu: torch.device | None, is_after_write: bool) -> Piece:
        sources = self._sources()
        needed = [
            node
            for node in self._nodes
            if isinstance(value_of(node), Tensor) and self._leaves(node)
        ]
        is_on_gpu = any(value_of(node).is_cuda for node in (*sources, *needed, *self._ends))
        device = gpu if gpu and is_on_gpu else torch.device("cpu")
        with self._entry.as_current() as entry:
            given = {node: self._argument(node) for node in sources}
            for node, value in given.items():
                self._values[node] = self._source(node) if value is None else value()
            for node in self._nodes:
                self._values[node] = self._translator.call(node, self._value)
            results, outputs = [], []
            for node in needed:
                name, like = self._wrapper.allocate(node), value_of(node)
                if not is_empty(like.shape):
                    results.append(self._values[node].permute(order := _memory_order(like)))
                    outputs.append(self._wrapper.lent(name, like, order))
            for end in self._ends:
                old, new = end.args[:2]
                order = _memory_order(like := value_of(old))
                results.append(self._value(new).permute(order))
                outputs.append(self._wrapper.lent(self._wrapper.name(old), like, order))
            flags = {message: self._wrapper.flag(device) for message in entry.checks}
            text = entry.program([*results, *entry.checks.values()])
        inputs = [*self._inputs, *(self._wrapper.carrier(size, device) for size in self._carried)]
        if outputs or flags:
            changed = [end.args[0] for end in self._ends]
            self._wrapper.call(number, inputs, outputs, flags, changed)
        for node, old in (*self._kept.items(), *((end, end.args[0]) for end in self._ends)):
            self._wrapper.find_in(node, old)
        text = text if outputs or flags else ""
        return Piece(text, entry.weights, self._frozen, device, is_after_write)

    def _is_made_here(self, node: Node) -> bool:
        return node in self._own or (is_view(node) and not self._wrapper.has_run(node))

    def _sources(self) -> list[Node]:
        """The tensors that it starts from."""
        found, seen, waiting = [], set(self._nodes), [*self._nodes]
        for user in waiting:
            for node in user.all_input_nodes:
                if node not in seen and not is_scalar(node):
                    seen.add(node)
                    if self._is_made_here(node):
                        waiting.append(node)
                    elif isinstance(value_of(node), Tensor):
                        found.append(node)
        return found

    def _leaves(self, node: Node) -> bool:
        """Whether anything outside the piece needs it, in memory of its own."""
        if node in self._kept:
            return False
        users = (
            each
            for each in node.users
            if not (each in self._own or each in self._ends)
            and not (is_scalar(each) or is_size_assertion(each))
        )
        return any(
            self._leaves(user) if is_view(user) and self._is_ours(user) else True for user in users
        )

    def _is_ours(self, view: Node) -> bool:
        source = view.args[0] if view.target is operator.getitem else view
        return self._translator.knows(source)

    def _argument(self, node: Node) -> Any:
        """Declares it, unless it is a constant. Gives a function that makes its value."""
        like = value_of(node)
        if node.op == "get_attr" or node in self._constant or is_empty(like.shape):
            return None
        order = _memory_order(like)
        value = self._entry.argument([like.shape[axis] for axis in order], like.dtype)
        self._inputs.append(self._wrapper.lent(self._wrapper.name(node), like, order))
        return lambda: value.permute([order.index(axis) for axis in range(len(order))])

    def _source(self, node: Node) -> Tensor:
        like = value_of(node)
        if is_empty(like.shape):
            return emit.empty(like.shape, like.dtype)
        if node.op == "get_attr":
            return emit.constant(operator.attrgetter(node.target)(node.graph.owning_module))
        name = f"weight_{len(self._frozen)}"
        self._frozen[name] = self._constant[node]
        return emit.resource(name, like.shape, like.dtype)

    def _value(self, node: Node) -> Any:
        if node not in self._values:
            self._values[node] = self._translator.call(node, self._value)
        return self._values[node]

    def _carry(self, size: Any) -> str:
        """A number travels as the length of an empty tensor, so that nothing is copied."""
        entry, is_known = (
            self._entry,
            not any(map(self._sizes.is_unbacked_symint, size.free_symbols)),
        )
        if is_known and not self._sizes.evaluate_expr(sympy.And(size > -_LONGEST, size < _LONGEST)):
            return entry.index(int(self._sizes.evaluate_expr(size)))
        is_negative = is_known and self._sizes.evaluate_expr(size < 0)
        self._carried.append(-size if is_negative else size)
        length = entry.carrier()
        return (
            entry.once(f"arith.subi {entry.index(0)}, {length} : index") if is_negative else length
        )
