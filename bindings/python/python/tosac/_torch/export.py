"""`tosac.export`: a whole model as one program, by the same translation as `torch.compile`."""

import os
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
from .ir import control
from .ir.entry import Entry
from .partition import Partition
from .plan import shape_env_of
from .progress import shown
from .stored import UPDATES, Stored, tensors_of
from .translate import Translator, is_scalar, is_size_assertion, origin, value_of
from .unsupported import UnsupportedError, summary


class _Function(torch.nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.forward = function
        # PyTorch follows updates only of the buffers of a submodule.
        if isinstance(owner := getattr(function, "__self__", None), torch.nn.Module):
            self.model = owner


def export(model: Any, example_inputs: Any, path: Path, dynamic_shapes: Any) -> None:
    with shown("exporting"):
        try:
            text, weights = _translated(_entries(model, example_inputs, dynamic_shapes))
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


def _entries(model: Any, inputs: Any, shapes: Any) -> dict[str | None, tuple[Any, Any, Any]]:
    """The three arguments for each entry function, by its name. A lone `main` has none."""
    if callable(model) or not isinstance(model, Mapping):
        return {None: (model, inputs, shapes)}
    shapes = {} if shapes is None else shapes
    for name in model:
        if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
            raise Error(f"{name!r} cannot name an entry; use letters, digits and _", "usage")
    if not (model and isinstance(inputs, Mapping) and {*inputs} == {*model}):
        raise Error(f"`example_inputs` must be a dictionary with the keys {[*model]}", "usage")
    if not (isinstance(shapes, Mapping) and {*shapes} <= {*model}):
        raise Error(f"`dynamic_shapes` must be a dictionary with keys among {[*model]}", "usage")
    return {name: (model[name], inputs[name], shapes.get(name)) for name in model}


def _translated(
    entries: Mapping[str | None, tuple[Any, Any, Any]],
) -> tuple[str, dict[str, packed.Weight]]:
    traced = {}
    for name, (model, inputs, shapes) in entries.items():
        if not callable(model):
            kind = type(model).__name__
            raise Error(f"expected a PyTorch module or a function, not {kind}", "usage")
        module = model if isinstance(model, torch.nn.Module) else _Function(model)
        exported = _traced(module, inputs, shapes, name)
        traced[name] = exported, tensors_of(module, exported)
    stored, functions = Stored([*traced.values()]), []
    for name, (exported, tensors) in traced.items():
        try:
            with translating():
                functions.append(_Writer(exported, tensors, stored).write(name))
        except UnsupportedError as error:
            raise UnsupportedError(f"{name}: {error}" if name else str(error)) from None
    return "\n".join([*stored.declarations, *functions]), stored.weights


def _traced(
    module: torch.nn.Module, inputs: Any, dynamic_shapes: Any, name: str | None
) -> ExportedProgram:
    listed = [*inputs] if isinstance(inputs, list | tuple) else [inputs]
    args, kwargs = ((), {**inputs}) if isinstance(inputs, Mapping) else (tuple(listed), {})
    try:
        with torch.no_grad(), composites.as_in_eager():
            exported = torch.export.export(module, args, kwargs, dynamic_shapes=dynamic_shapes)
            # With an empty table this only takes the mutations out.
            return exported.run_decompositions({})
    except Exception as error:
        message = f"PyTorch cannot export {name or 'this model'}: {summary(error)}"
        raise Error(message, "unsupported") from error


class _Writer:
    def __init__(
        self, exported: ExportedProgram, tensors: dict[str, Tensor], stored: Stored
    ) -> None:
        self._exported, self._module = exported, exported.graph_module
        self._sizes, self._translator = shape_env_of(self._module), Translator()
        self._entry = Entry(self._refuse_size)
        self._tensors, self._stored = tensors, stored

    def _refuse_size(self, size: Any) -> str:
        raise UnsupportedError(f"its size {size} is not plain arithmetic on its inputs' dimensions")

    def write(self, name: str | None) -> str:
        signature, sizes = self._exported.graph_signature, self._sizes
        known = len(sizes.guards) if sizes else 0
        self._check_operations()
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
                given[node] if node in given else self._stored_value(it.target)
                for it, node in inputs
            ]
            made = self._translator.inline(self._module, arguments)
            results = []
            for spec, value in zip(signature.output_specs, made, strict=True):
                if spec.kind in UPDATES:
                    variable = self._stored.name_of(self._tensors[spec.target])
                    text = f"tosa.variable_write @{variable}, {value.ssa}"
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
            self._stored.weights |= entry.weights
            return entry.program(results, name)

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

    def _stored_value(self, target: str) -> Tensor | None:
        tensor = self._tensors.get(target)
        return None if tensor is None else self._stored.read(target, tensor)
