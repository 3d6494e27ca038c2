"""Times a decode step of a model of Llama-3-8B's shape, in bf16 and in int4."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import torch

from ..llama import LLAMA_3_8B, Int4Linear, Linear, Llama, Shape
from .clocks import EventClock
from .pieces import CheckError, Piece
from .report import Comparison, Finding, Goal, Time
from .timing import Side, interleave
from .visit import Visit

SMALL = Shape(1, 256, 256, 4, 2, 64, 1024)
LIVE_KEYS = 300
# Of the greatest logit. Each side rounds to bf16 at its own places, in every layer.
TOLERANCE = 2**-4
ROUNDS, CALLS = 5, 20
COPIED_BYTES = 1 << 30
COPY, INDUCTOR = "copy", "torch.compile"


def checked(
    name: str, model: Llama, compile_with: Callable[..., Callable[..., torch.Tensor]]
) -> Side:
    """A step that gives eager's logits, also once it is replayed."""
    for layer in model.layers:
        layer.keys.normal_()
        layer.values.normal_()
    inputs = [torch.tensor([it], device=model.rates.device) for it in (7, LIVE_KEYS - 1)]
    wanted, step = model(*inputs).float(), compile_with(model, fullgraph=True)
    for _ in range(4):
        error = (step(*inputs).float() - wanted).abs().max() / wanted.abs().max()
        if not error <= TOLERANCE:
            raise CheckError(f"{name} is {error:.2g} of the greatest logit away from eager")
    return Side(name, partial(step, *inputs))


def compare(visit: Visit) -> Iterator[Finding]:
    options = visit.options
    device, shape = ("cpu", SMALL) if options.rehearsal else ("cuda", LLAMA_3_8B)
    own = {"strict": True, "device": options.device}
    ours = partial(torch.compile, backend="tosac", options=own)
    theirs = partial(
        torch.compile,
        **({"backend": "eager"} if options.rehearsal else {"mode": "reduce-overhead"}),
    )
    torch.manual_seed(0)
    with torch.no_grad():
        with torch.device(device):
            wide, narrow = Llama(shape, Linear), Llama(shape, Int4Linear)
        sides = [
            checked("bf16", wide, ours),
            checked("int4", narrow, ours),
            checked(INDUCTOR, wide, theirs),
        ]
        if options.rehearsal:
            bf16, int4, inductor, copy = (Time(it) for it in ("bf16", "int4", INDUCTOR, COPY))
        else:
            # A copy reads and writes each byte, and counts for both.
            source, destination = torch.empty(
                2, COPIED_BYTES // 2, dtype=torch.uint8, device=device
            )
            sides.append(Side(COPY, partial(destination.copy_, source)))
            bf16, int4, inductor, copy = interleave(sides, EventClock(device, False), ROUNDS, CALLS)
            scale = wide.needed_bytes(LIVE_KEYS) / COPIED_BYTES
            copy = replace(copy, ms=scale * (copy.ms or 0), cold_ms=scale * (copy.cold_ms or 0))
    work = (1.0, "tokens/s")
    yield Comparison(
        "bf16, by its bytes", Goal(COPY, 0.75), work, [replace(bf16, name="tosac")], [copy]
    )
    yield Comparison("bf16", Goal(INDUCTOR, 1.2), work, [replace(bf16, name="tosac")], [inductor])
    yield Comparison("int4", Goal("bf16", 2.5), work, [replace(int4, name="tosac")], [bf16])


def decoding(visit: Visit) -> list[Piece]:
    return [
        Piece("decoding", "a step of Llama-3-8B's shape", partial(compare, visit), "alone", 420)
    ]
