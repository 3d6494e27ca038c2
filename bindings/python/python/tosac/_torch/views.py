"""Leaves the views among a graph's outputs to PyTorch, so that they alias what they should."""

import operator
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

from .unsupported import UnsupportedError


def split_off_views(
    module: GraphModule, values: Mapping[Node, Any]
) -> tuple[list[Node], GraphModule]:
    """The tensors to compute, and a function from the arguments and those to the outputs."""
    graph = torch.fx.Graph()
    arguments, results = graph.placeholder("arguments"), graph.placeholder("results")
    positions = {node: i for i, node in enumerate(module.graph.find_nodes(op="placeholder"))}
    bases: list[Node] = []
    made: dict[Node, Any] = {}

    def remake(node: Node) -> Any:
        if node in made:
            return made[node]
        if node in positions:
            made[node] = graph.call_function(operator.getitem, (arguments, positions[node]))
        elif node.op == "get_attr" or _is_view(node):
            made[node] = graph.node_copy(node, remake)
        elif isinstance(values[node], Tensor):
            made[node] = graph.call_function(operator.getitem, (results, len(bases)))
            bases.append(node)
        else:
            made[node] = values[node]
        return made[node]

    graph.output(map_arg(module.graph.output_node().args[0], remake))
    # A computed tensor starts its storage, whatever PyTorch's would do.
    counts_from_storage = any(node.target is torch.ops.aten.as_strided.default for node in made)
    if counts_from_storage and any(values[base].storage_offset() for base in bases):
        raise UnsupportedError("it returns an as_strided view of a part of a tensor")
    return bases, GraphModule(module, graph)


def _is_view(node: Node) -> bool:
    if node.target is operator.getitem:
        return _is_view(node.all_input_nodes[0])
    return bool(getattr(node.target, "is_view", False))
