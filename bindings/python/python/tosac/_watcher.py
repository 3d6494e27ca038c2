"""A caller's function, as the runtime calls it after each round of a loop."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ._errors import Error
from ._numpy import from_bytes
from ._types import DTYPES

Watcher = tuple[list[int], Callable[[int, list[tuple[bytes, str, list[int]]]], bool]]


def watcher(watch: Iterable[int], on_round: Callable[..., Any], output_count: int) -> Watcher:
    try:
        outputs = [*map(operator.index, watch)]
    except TypeError:
        raise Error("`watch` must list the numbers of outputs", "usage") from None
    for output in outputs:
        if not 0 <= output < output_count:
            raise Error(f"there is no output {output} to watch", "usage")
    if not callable(on_round):
        raise Error(f"`on_round` must be a function, not {type(on_round).__name__}", "usage")

    def stops(rounds: int, watched: list[tuple[bytes, str, list[int]]]) -> bool:
        arrays = (from_bytes(data, DTYPES[element], shape) for data, element, shape in watched)
        answer = on_round(rounds, *arrays)
        # `sys.stdout.write` returns a number, and does not mean to stop.
        is_boolean = isinstance(answer, bool | np.generic | np.ndarray)
        return is_boolean and np.asarray(answer).dtype == bool and bool(np.all(answer))

    return outputs, stops
