"""Where eager rounds an operand to f16 or bf16, and where it keeps it in f32.

It rounds every operand to the common type, except for a single number in a few kernels.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ..ir.value import is_known
from .elementwise import checking_divisor
from .table import Rules
from .types import as_tensor, common_type

aten = torch.ops.aten
RULES = Rules()
_HALVES = (torch.float16, torch.bfloat16)


def _is_one_number(operand: Any) -> bool:
    """In the host's memory. It may be expanded."""
    if not isinstance(operand, Tensor):
        return True
    layout = zip(operand.shape, operand.stride(), strict=True)
    return operand.is_cpu and all(
        is_known(size == 1) or is_known(stride == 0) for size, stride in layout
    )


def _rounding(operation: Any, on_cpu: Sequence[int], on_gpu: Sequence[int]) -> Callable[..., Any]:
    """`on_cpu` and `on_gpu` are the positions where a single number is not rounded."""

    def rule(originals: Sequence[Any], x: Any, y: Any, *rest: Any, **named: Any) -> Any:
        common = common_type(x, y)
        if common not in _HALVES:
            return operation(x, y, *rest, **named)
        is_cpu = all(each.is_cpu for each in originals if isinstance(each, Tensor))
        kept = [each for each in (on_cpu if is_cpu else on_gpu) if _is_one_number(originals[each])]
        x, y = (each if i in kept else as_tensor(common, each) for i, each in enumerate((x, y)))
        if named.get("rounding_mode") == "trunc" and kept:
            # The quotient is cut before it is rounded.
            return (x.float() / as_tensor(torch.float32, y)).trunc().to(common)
        # With two tensors, `alpha` goes by its name.
        named |= zip(["alpha"], rest, strict=False)
        return operation.overloadpacket(x, y, **named).to(common)

    return rule


for _on_cpu, _on_gpu, _operations in (
    ((), (0, 1), (aten.add.Tensor, aten.add.Scalar, aten.sub.Tensor, aten.sub.Scalar)),
    ((), (0, 1), (aten.rsub.Tensor, aten.rsub.Scalar)),
    ((1,), (0, 1), (aten.mul.Tensor, aten.mul.Scalar, aten.div.Tensor, aten.div.Scalar)),
    ((1,), (1,), (aten.div.Tensor_mode, aten.div.Scalar_mode)),
    ((), (), (aten.pow.Tensor_Tensor, aten.pow.Scalar, aten.atan2.default, aten.xlogy.Tensor)),
):
    for _operation in _operations:
        RULES.imitate(_operation)(_rounding(_operation, _on_cpu, _on_gpu))
for _operation in (aten.div.Tensor_mode, aten.div.Scalar_mode):
    RULES.imitate(_operation)(checking_divisor(RULES.imitations[_operation]))
