"""As `mutations`, with a few mistakes in each of ONNX's node tests."""

import copy
import random
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from . import mutations
from .onnx_nodes import as_array, plain_cases, with_constants

LONGEST_SAMPLE = 6000


@cache
def samples() -> list[list[Any]]:
    """By operator, so that each is as likely."""
    found: dict[str, list[Any]] = {}
    for case in plain_cases():
        inputs = [*map(as_array, case.data_sets[0][0])]
        for model in (case.model, with_constants(case, inputs)[0]) if inputs else (case.model,):
            if model.ByteSize() <= LONGEST_SAMPLE:
                found.setdefault(model.graph.node[-1].op_type, []).append(model)
    return [*found.values()]


def number(rng: random.Random) -> int:
    return rng.choice(mutations.EDGES) * rng.choice((1, 1, -1))


def mutate_list(rng: random.Random, items: Any, new: Any) -> None:
    place, choice = rng.randint(0, len(items)), rng.randrange(3)
    if choice != 0 and place < len(items):
        del items[place]
    if choice != 1:
        items.insert(place, new)


def mutate_attribute(rng: random.Random, attribute: Any) -> None:
    attribute.i, attribute.f = number(rng), rng.choice([0, -1, np.inf, np.nan, 1e-30, 1e30])
    mutate_list(rng, attribute.ints, number(rng))
    if attribute.HasField("g") and attribute.g.node:
        mutate_graph(rng, attribute.g)


def mutate_graph(rng: random.Random, graph: Any) -> None:
    node, choice = rng.choice(graph.node), rng.randrange(12)
    other = rng.choice(rng.choice(samples())).graph.node[-1]
    if choice < 2 and node.attribute:
        mutate_attribute(rng, rng.choice(node.attribute))
    elif choice < 4 and graph.initializer:
        tensor = rng.choice(graph.initializer)
        values = as_array(tensor).ravel().tolist()
        mutate_list(rng, values, number(rng))
        with np.errstate(all="ignore"):
            array = np.array(values).astype(as_array(tensor).dtype)
        shape = tensor.dims if array.size == np.prod(tensor.dims) else [-1]
        tensor.CopyFrom(onnx.numpy_helper.from_array(array.reshape(shape), tensor.name))
    elif choice < 7 and graph.input:
        size = {"dim_param": rng.choice("ab")} if rng.random() < 0.4 else {"dim_value": number(rng)}
        dimensions = rng.choice(graph.input).type.tensor_type.shape.dim
        mutate_list(rng, dimensions, onnx.TensorShapeProto.Dimension(**size))
    elif choice == 7 and graph.input:
        rng.choice(graph.input).type.tensor_type.elem_type = rng.randrange(26)
    elif choice == 8:
        mutate_list(rng, node.input, rng.choice(["", *(each.name for each in graph.input)]))
    elif choice == 9:
        mutate_list(rng, node.output, rng.choice(["", "other"]))
    elif choice == 10:
        node.op_type = other.op_type
        del node.attribute[:]
        node.attribute.extend(other.attribute)
    else:
        namesake = rng.choice(
            [own for own in samples() if own[0].graph.node[-1].op_type == node.op_type] or samples()
        )
        node.attribute.extend(rng.choice(namesake).graph.node[-1].attribute[:2])


def model_of(seed: int) -> tuple[bytes, str]:
    """The file, and the target to compile it for."""
    rng = random.Random(seed)
    model = copy.deepcopy(rng.choice(rng.choice(samples())))
    for _ in range(rng.choice((1, 1, 2, 3))):
        mutate_graph(rng, model.graph)
    # A wrong type of result is refused last, and would hide what the compiler makes of the rest.
    for output in model.graph.output:
        output.ClearField("type")
    file = bytearray(model.SerializeToString())
    if rng.random() < 0.1:
        file[rng.randrange(3, len(file))] = rng.randrange(256)
    return bytes(file), rng.choice(mutations.TARGETS)


def seed(folder: str) -> None:
    """For libFuzzer."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    for place, own in enumerate(samples()):
        Path(folder, str(place)).write_bytes(own[-1].SerializeToString())


def campaign(seeds: range, folder: Path, jobs: int = 1) -> tuple[Counter[str], list[str]]:
    samples()
    return mutations.campaign(seeds, folder, jobs, model_of, ".onnx")


if __name__ == "__main__":
    mutations.main(campaign)
