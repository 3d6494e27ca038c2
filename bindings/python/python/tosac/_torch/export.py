"""`tosac.export`: a whole model as one program, by the same translation as `torch.compile`."""

import os
import re
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import sympy
import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind

from .._errors import Error
from . import composites, packed
from .dispatch import translating
from .ir import control, emit
from .ir.entry import Entry
from .ir.function import current
from .ir.value import is_empty, type_of
from .partition import Partition
from .plan import shape_env_of
from .progress import shown
from .translate import Translator, is_scalar, is_size_assertion, origin, value_of
from .unsupported import UnsupportedError, summary

_UPDATES = (OutputKind.BUFFER_MUTATION, OutputKind.PARAMETER_MUTATION)


class _Function(torch.nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.forward = function


def export(model: Any, example_inputs: Any, path: Path, dynamic_shapes: Any) -> None:
    with shown("exporting"):
        exported = _traced(model, example_inputs, dynamic_shapes)
        try:
            with translating():
                text, weights = _Writer(exported).write()
        except UnsupportedError as error:
            raise Error(f"tosac cannot export this model: {error}", "unsupported") from None
    try:
        # So the file is whole or not there, and has the usual permissions.
        with tempfile.TemporaryDirectory(prefix=".tosac-", dir=path.parent) as folder:
            with open(Path(folder, "program"), "wb") as file:
                packed.write(file, text, weights)
            os.replace(file.name, path)
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror}", "io") from None


def _traced(model: Any, inputs: Any, dynamic_shapes: Any) -> ExportedProgram:
    if not callable(model):
        raise Error(f"expected a PyTorch module or a function, not {type(model).__name__}", "usage")
    module = model if isinstance(model, torch.nn.Module) else _Function(model)
    listed = [*inputs] if isinstance(inputs, list | tuple) else [inputs]
    args, kwargs = ((), {**inputs}) if isinstance(inputs, Mapping) else (tuple(listed), {})
    try:
        with torch.no_grad(), composites.as_in_eager():
            exported = torch.export.export(module, args, kwargs, dynamic_shapes=dynamic_shapes)
            # With an empty table this only takes the mutations out.
            return exported.run_decompositions({})
    except Exception as error:
        raise Error(f"PyTorch cannot export this model: {summary(error)}", "unsupported") from error


class _Writer:
    def __init__(self, exported: ExportedProgram) -> None:
        self._exported, self._module = exported, exported.graph_module
        self._sizes, self._translator = shape_env_of(self._module), Translator()
        self._entry = Entry(self._refuse_size)
        self._declarations: list[str] = []
        # By where a tensor's elements are, so that tied weights are one.
        self._names: dict[Any, str] = {}
        self._variables: dict[str, str] = {}

    def _refuse_size(self, size: Any) -> str:
        raise UnsupportedError(f"its size {size} is not plain arithmetic on its inputs' dimensions")

    def write(self) -> tuple[str, dict[str, packed.Weight]]:
        signature, sizes = self._exported.graph_signature, self._sizes
        known = len(sizes.guards) if sizes else 0
        self._check_operations()
        updated = {each.target for each in signature.output_specs if each.kind in _UPDATES}
        inputs = [
            *zip(
                signature.input_specs, self._module.graph.find_nodes(op="placeholder"), strict=True
            )
        ]
        with self._entry.as_current() as entry:
            given = {
                node: self._argument(node)
                for spec, node in inputs
                if spec.kind == InputKind.USER_INPUT
            }
            arguments = [
                given[node] if node in given else self._weight(it, it.target in updated)
                for it, node in inputs
            ]
            made = self._translator.inline(self._module, arguments)
            results = []
            for spec, value in zip(signature.output_specs, made, strict=True):
                if spec.kind in _UPDATES:
                    text = f"tosa.variable_write @{self._variables[spec.target]}, {value.ssa}"
                    entry.add_several(f"{text} : {value.mlir_type}", 0)
                elif spec.kind != OutputKind.USER_OUTPUT:
                    raise UnsupportedError(
                        f"it changes its input {spec.target}; make that a buffer, or return a copy"
                    )
                elif isinstance(value, Tensor):
                    results.append(value)
            for message, flag in entry.checks.items():
                control.assert_flag(flag, message)
            self._require_sizes(known)
            return entry.program(results, self._declarations), entry.weights

    def _check_operations(self) -> None:
        """Names all that tosac lacks at once."""
        found = Partition([[], []])
        for node in self._module.graph.nodes:
            is_operation = node.op == "call_function" and node.target.__name__ != "getitem"
            if not is_operation or is_scalar(node) or is_size_assertion(node):
                continue
            replaced = len(self._sizes.replacements) if self._sizes else 0
            try:
                self._translator.callee(node)
                if self._sizes and len(self._sizes.replacements) != replaced:
                    raise UnsupportedError("it needs a fixed size where the size is dynamic")
                found.turns[1].append(node)
            except UnsupportedError as error:
                found.lacking[node] = str(error)
        if found.lacking:
            raise UnsupportedError(f"it lacks {found.summary()}")

    def _require_sizes(self, known: int) -> None:
        """What the user declared, what the model asserts, and what rules have counted on."""
        for size, limits in self._exported.range_constraints.items():
            if size.is_Symbol and not self._sizes.is_unbacked_symint(size):
                # PyTorch takes a size that is 0 or 1 for one of 2.
                if limits.lower > 2:
                    self._entry.require(sympy.Ge(size, limits.lower, evaluate=False))
                if limits.upper.is_Integer and limits.upper < 2**31:
                    self._entry.require(sympy.Le(size, limits.upper, evaluate=False))
        for node in self._module.graph.find_nodes(
            op="call_function", target=torch.ops.aten._assert_scalar.default
        ):
            holds = (
                value_of(node.args[0]) if isinstance(node.args[0], torch.fx.Node) else node.args[0]
            )
            if isinstance(holds, torch.SymBool):
                self._entry.require(holds.node.expr)
            elif not holds:
                raise UnsupportedError(f"{origin(node)} fails")
        for guard in self._sizes.guards[known:] if self._sizes else ():
            self._entry.require(guard.expr)

    def _argument(self, node: Any) -> Any:
        like = value_of(node)
        if isinstance(like, torch.SymInt):
            raise UnsupportedError(f"its input {node.name} is a dynamic number; pass a tensor")
        return self._entry.argument(like.shape, like.dtype) if isinstance(like, Tensor) else like

    def _weight(self, spec: Any, is_updated: bool) -> Tensor:
        exported = self._exported
        tensor = exported.state_dict.get(spec.target, exported.constants.get(spec.target))
        if not isinstance(tensor, Tensor) or tensor.is_meta:
            raise UnsupportedError(f"{spec.target} is no tensor with values")
        shape, dtype = tensor.shape, tensor.dtype
        if is_empty(shape) and not is_updated:
            return emit.empty(shape, dtype)
        place = tensor.device, tensor.data_ptr(), dtype, shape, tensor.stride(), is_updated
        if is_updated and place in self._names:
            raise UnsupportedError(f"it updates {spec.target}, which shares memory with another")
        if place not in self._names:
            stem = re.sub(r"[^\w.]", "_", spec.target, flags=re.ASCII)
            self._names[place] = f"w{len(self._names)}.{stem}"
            current().weights[self._names[place]] = packed.Weight.of(tensor)
        name, type_ = self._names[place], type_of(shape, dtype)
        if not is_updated:
            return emit.resource(name, shape, dtype)
        self._variables[spec.target] = name
        self._declarations.append(f"tosa.variable @{name} = dense_resource<{name}> : {type_}")
        return emit.result(f"tosa.variable_read @{name} :", shape, dtype)
