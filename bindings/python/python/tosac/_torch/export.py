"""Lowers a traced graph with torch-mlir. Its passes run in a child process, as ours do."""

import io
import os
import re
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx import GraphModule

from .. import _child
from .unsupported import UnsupportedError

aten = torch.ops.aten
# The way to TOSA gives the same kernels, but turns some infinities finite and misreads uint8.
_PIPELINES = (
    "torchdynamo-export-to-torch-backend-pipeline",
    "torch-backend-to-linalg-on-tensors-backend-pipeline",
)
# These check indices. The graph has its own checks, for which a call on a GPU need not wait.
_ASSERTION_IN_A_BODY = re.compile(rb"\n {6,}cf\.assert .*")


def to_mlir(module: GraphModule) -> bytes:
    from torch_mlir import _mlir_libs

    tool = os.path.join(os.path.dirname(_mlir_libs.__file__), "torch-mlir-opt")
    pipeline = f"builtin.module({','.join(_PIPELINES)})"
    flags = [f"--pass-pipeline={pipeline}", "--mlir-print-op-on-diagnostic=false"]
    _hide_single_numbers(module)
    with _child.run([tool, *flags], _to_bytecode(module)) as ended:
        if ended.status:
            found = re.search(r"error: (.*)", ended.errors)
            why = found[1] if found else ended.last_words().partition("\n")[0]
            raise UnsupportedError(f"torch-mlir cannot lower it: {why:.300}")
        return _ASSERTION_IN_A_BODY.sub(b"", ended.output.read())


def _hide_single_numbers(module: GraphModule) -> None:
    """Makes each the first element of a pair, which only tosac folds.

    torch-mlir folds arithmetic on single numbers itself, and gets integer division wrong.
    """
    graph, fake = module.graph, FakeTensorMode()
    for node in list(graph.nodes):
        if node.target is aten.full.default:
            number = node.target(*node.args, **node.kwargs)
        elif node.op == "get_attr" and getattr(module, node.target).numel() == 1:
            number = getattr(module, node.target)
        else:
            continue
        pair = number.reshape(1).repeat(2)
        module.register_buffer(f"pair_{node.name}", pair)
        with graph.inserting_before(node):
            whole = graph.get_attr(f"pair_{node.name}")
            first = graph.call_function(aten.slice.Tensor, (whole, 0, 0, 1))
            shaped = graph.call_function(aten.view.default, (first, list(number.shape)))
        for made, shape in ((whole, [2]), (first, [1]), (shaped, number.shape)):
            with fake:
                made.meta["val"] = torch.empty(shape, dtype=number.dtype, device="cpu")
        node.replace_all_uses_with(shaped)
        graph.erase_node(node)


def _to_bytecode(module: GraphModule) -> bytes:
    from torch_mlir import ir
    from torch_mlir.dialects import torch as torch_dialect
    from torch_mlir.extras import fx_importer

    class Hooks(fx_importer.FxImporterHooks):
        def resolve_literal(self, importer: Any, literal: Any, info: Any = None) -> Any:
            """torch-mlir's own way goes through a list of Python numbers."""
            if not isinstance(literal, Tensor):
                return None
            data = literal.contiguous().view(-1).view(torch.uint8).numpy()
            elements = ir.DenseResourceElementsAttr.get_from_buffer(
                data, "weight", fx_importer.create_mlir_tensor_type(literal), alignment=8
            )
            ty = importer._cc.tensor_to_vtensor_type(literal)
            return ir.Operation.create(
                "torch.vtensor.literal", [ty], [], {"value": elements}
            ).result

    context = ir.Context()
    # Its threads would not survive a fork.
    context.enable_multithreading(False)
    torch_dialect.register_dialect(context)
    importer = fx_importer.FxImporter(context=context, hooks=Hooks())
    importer.import_stateless_graph(module.graph, func_name="main")
    bytecode = io.BytesIO()
    importer.module.operation.write_bytecode(bytecode)
    return bytecode.getvalue()
