"""The tensors that an exported model keeps: its constants and its variables."""

import operator
import re
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind

from .ir import emit
from .ir.value import is_empty, type_of
from .packed import Weight
from .unsupported import UnsupportedError

UPDATES = (OutputKind.BUFFER_MUTATION, OutputKind.PARAMETER_MUTATION)


def tensors_of(module: torch.nn.Module, exported: ExportedProgram) -> dict[str, Tensor]:
    """Those that the graph reads or updates, by their targets. They are the module's own."""
    signature, found = exported.graph_signature, {}
    updated = {each.target for each in signature.output_specs if each.kind in UPDATES}
    nodes = exported.graph_module.graph.find_nodes(op="placeholder")
    for spec, node in zip(signature.input_specs, nodes, strict=True):
        if spec.kind == InputKind.USER_INPUT or not (node.users or spec.target in updated):
            continue
        if spec.kind in (InputKind.PARAMETER, InputKind.BUFFER):
            try:
                tensor = operator.attrgetter(spec.target)(module)
            except AttributeError:
                # PyTorch has taken a tensor subclass apart, into the plain tensors that it holds.
                tensor = exported.state_dict.get(spec.target)
        else:
            tensor = exported.constants.get(spec.target)
        if not isinstance(tensor, Tensor) or tensor.is_meta:
            raise UnsupportedError(f"{spec.target} is no tensor with values")
        found[spec.target] = tensor
    return found


class Stored:
    """They go by where their elements are, so that tied ones are one, in every entry function."""

    def __init__(self, entries: Sequence[tuple[ExportedProgram, dict[str, Tensor]]]) -> None:
        self.weights: dict[str, Weight] = {}
        self.declarations: list[str] = []
        self._names: dict[Any, str] = {}
        # What any entry updates is a variable in all.
        self._updated: set[Any] = set()
        everything = {_place(it): it for _, tensors in entries for it in tensors.values()}
        for exported, tensors in entries:
            own = set()
            for spec in exported.graph_signature.output_specs:
                if spec.kind not in UPDATES:
                    continue
                tensor, place = tensors[spec.target], _place(tensors[spec.target])
                others = (it for where, it in everything.items() if where != place)
                if place in own or any(_overlap(tensor, it) for it in others):
                    raise UnsupportedError(
                        f"it updates {spec.target}, which shares memory with another"
                    )
                own.add(place)
            self._updated |= own

    def name_of(self, tensor: Tensor) -> str:
        """Of one that has been read."""
        return self._names[_place(tensor)]

    def read(self, target: str, tensor: Tensor) -> Tensor:
        """Its value, in the current function."""
        place, shape, dtype = _place(tensor), tensor.shape, tensor.dtype
        is_variable = place in self._updated
        if is_empty(shape) and not is_variable:
            return emit.empty(shape, dtype)
        if place not in self._names:
            stem = re.sub(r"[^\w.]", "_", target, flags=re.ASCII)
            self._names[place] = f"w{len(self._names)}.{stem}"
            self._keep(self._names[place], tensor, is_variable)
        if is_variable:
            return emit.result(f"tosa.variable_read @{self._names[place]} :", shape, dtype)
        return emit.resource(self._names[place], shape, dtype)

    def _keep(self, name: str, tensor: Tensor, is_variable: bool) -> None:
        weight, initial = Weight.of(tensor), ""
        # A variable with no initial value starts as zeros, as a KV cache does.
        if not is_variable or weight.data.any():
            self.weights[name], initial = weight, f" = dense_resource<{name}>"
        if is_variable:
            type_ = type_of(tensor.shape, tensor.dtype)
            self.declarations.append(f"tosa.variable @{name}{initial} : {type_}")


def _place(tensor: Tensor) -> Any:
    # Empty tensors all have the address 0.
    where = tensor.data_ptr() or id(tensor)
    return tensor.device, where, tensor.dtype, tensor.shape, tensor.stride()


def _overlap(a: Tensor, b: Tensor) -> bool:
    """Whether the stretches of memory that they lie in do."""

    def end(tensor: Tensor) -> int:
        steps = zip(tensor.shape, tensor.stride(), strict=True)
        last = sum((size - 1) * stride for size, stride in steps)
        return int(tensor.data_ptr() + (last + 1) * tensor.element_size())

    if a.device != b.device or not a.numel() or not b.numel():
        return False
    return bool(a.data_ptr() < end(b) and b.data_ptr() < end(a))
