"""Complex tensors, each of which is a real one with a last axis of 2."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.fx.node import map_aggregate

from ..ir import emit
from .table import Rules
from .types import as_tensor, common_type

aten = torch.ops.aten
RULES = Rules()
Parts = tuple[Tensor, Tensor]
# Each does to the two parts what it does to a real tensor.
_LINEAR = (
    *(
        aten.permute.default,
        aten.transpose.int,
        aten.t.default,
        aten.expand.default,
        aten.flip.default,
    ),
    *(aten.squeeze.dims, aten.squeeze.dim, aten.squeeze.default, aten.unsqueeze.default),
    *(aten.slice.Tensor, aten.narrow.default, aten.select.int, aten.split_with_sizes.default),
    *(
        aten.repeat.default,
        aten.unfold.default,
        aten.diagonal.default,
        aten.tril.default,
        aten.triu.default,
    ),
    *(aten.index.Tensor, aten._unsafe_index.Tensor, aten.index_select.default, aten.gather.default),
    *(aten.neg.default, aten.sum.default, aten.sum.dim_IntList, aten.mean.default, aten.mean.dim),
    *(aten.cumsum.default, aten.slice_scatter.default, aten.select_scatter.default),
    *(aten.index_put.default, aten._unsafe_index_put.default, aten.index_copy.default),
)


@RULES.on_complex(aten.view_as_real.default)
def as_real(z: Tensor) -> Tensor:
    return emit.renamed(z, z.dtype.to_real(), [*z.shape, 2])


@RULES.rewrite(aten.view_as_complex.default)
def as_complex(x: Tensor) -> Tensor:
    return emit.renamed(x, x.dtype.to_complex(), x.shape[:-1])


@RULES.rewrite(aten.complex.default)
def joined(real: Tensor, imaginary: Tensor) -> Tensor:
    return as_complex(torch.stack(torch.broadcast_tensors(real, imaginary), -1))


def parts(z: Any, dtype: torch.dtype | None = None) -> Parts:
    """Of a tensor or a number, which may be real. `dtype` is the complex type to give it."""
    real = (dtype or z.dtype).to_real()
    if isinstance(z, Tensor) and z.is_complex():
        return as_real(z)[..., 0].to(real), as_real(z)[..., 1].to(real)
    if isinstance(z, complex):
        return as_tensor(real, z.real), as_tensor(real, z.imag)
    return as_tensor(real, z), torch.zeros_like(as_tensor(real, z))


def _linear(operation: Any) -> Callable[..., Any]:
    def rule(z: Tensor, *args: Any, dtype: Any = None, **kwargs: Any) -> Any:
        own = dtype or z.dtype

        def side(number: int) -> Any:
            def part(operand: Any) -> Any:
                has_values = isinstance(operand, Tensor) and (
                    operand.is_complex() or operand.is_floating_point()
                )
                return parts(operand, own)[number] if has_values else operand

            return operation(parts(z, own)[number], *map_aggregate(args, part), **kwargs)

        if not own.is_complex:
            return NotImplemented
        real, imaginary = side(0), side(1)
        return (
            [*map(joined, real, imaginary)] if isinstance(real, list) else joined(real, imaginary)
        )

    return rule


for _operation in _LINEAR:
    RULES.on_complex(_operation)(_linear(_operation))

RULES.on_complex(
    aten.clone.default, aten.alias.default, aten.detach.default, aten.contiguous.default
)(lambda z, **_: z)
RULES.on_complex(aten.view.default, aten._unsafe_view.default, aten.reshape.default)(
    lambda z, shape: as_complex(as_real(z).reshape(*shape, 2))
)
RULES.on_complex(aten.copy.default)(lambda to, z, *_: z.to(to.dtype).expand(to.shape))
RULES.on_complex(aten._conj.default, aten._conj_physical.default)(
    lambda z: joined(parts(z)[0], -parts(z)[1])
)
RULES.on_complex(aten.abs.default)(lambda z: torch.hypot(*parts(z)))
RULES.on_complex(aten.angle.default)(lambda z: torch.atan2(*parts(z)[::-1]))
RULES.on_complex(aten.exp.default)(lambda z: torch.polar(parts(z)[0].exp(), parts(z)[1]))
RULES.on_complex(aten.log.default)(lambda z: joined(z.abs().log(), z.angle()))
RULES.on_complex(aten.isnan.default)(lambda z: as_real(z).isnan().any(-1))
RULES.rewrite(aten.polar.default)(
    lambda size, angle: joined(size * angle.cos(), size * angle.sin())
)


@RULES.on_complex(aten._to_copy.default, torch.ops.prims.convert_element_type.default)
def convert(z: Tensor, dtype: Any = None, **_: Any) -> Tensor:
    if dtype is None or dtype == z.dtype:
        return z
    if dtype.is_complex:
        return joined(*parts(z, dtype))
    return as_real(z).any(-1) if dtype == torch.bool else parts(z)[0].to(dtype)


@RULES.on_complex(aten.cat.default)
def concatenate(tensors: list[Tensor], dim: int = 0) -> Tensor:
    dtype = common_type(*tensors)
    return as_complex(torch.cat([as_real(each.to(dtype)) for each in tensors], dim - (dim < 0)))


@RULES.on_complex(aten.constant_pad_nd.default)
def pad(z: Tensor, padding: Any, value: Any = 0) -> Tensor:
    fills = complex(value).real, complex(value).imag
    return joined(
        *(aten.constant_pad_nd(it, padding, fill) for it, fill in zip(parts(z), fills, strict=True))
    )


def _both(x: Any, y: Any) -> tuple[Tensor, ...]:
    dtype = common_type(x, y)
    return *parts(x, dtype), *parts(y, dtype)


def _sum(operation: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def rule(x: Any, y: Any, alpha: Any = 1) -> Tensor:
        a, b, c, d = _both(x, y if alpha == 1 else y * alpha)
        return joined(operation(a, c), operation(b, d))

    return rule


def _product(multiply: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def rule(x: Any, y: Any) -> Tensor:
        a, b, c, d = _both(x, y)
        return joined(multiply(a, c) - multiply(b, d), multiply(a, d) + multiply(b, c))

    return rule


RULES.on_complex(aten.add.Tensor, aten.add.Scalar)(_sum(torch.add))
RULES.on_complex(aten.sub.Tensor, aten.sub.Scalar)(_sum(torch.sub))
RULES.on_complex(aten.mul.Tensor, aten.mul.Scalar)(_product(torch.mul))
RULES.on_complex(aten.mm.default, aten.bmm.default, aten.mv.default, aten.dot.default)(
    _product(torch.matmul)
)


@RULES.on_complex(aten.div.Tensor, aten.div.Scalar)
def divide(x: Any, y: Any) -> Tensor:
    """Smith's way, in which nothing overflows early."""
    a, b, c, d = _both(x, y)
    is_flat = c.abs() >= d.abs()
    ratio = torch.where(d == 0, 0, torch.where(is_flat, d / c, c / d))
    size = torch.where(is_flat, c + d * ratio, d + c * ratio)
    real, imaginary = (
        torch.where(is_flat, a + b * ratio, a * ratio + b),
        torch.where(is_flat, b - a * ratio, b * ratio - a),
    )
    return joined(real / size, imaginary / size)


RULES.on_complex(aten.reciprocal.default)(lambda z: divide(1, z))


@RULES.on_complex(aten.pow.Tensor_Scalar)
def power(z: Tensor, exponent: Any) -> Any:
    return (
        math.prod([z] * int(exponent - 1), start=z) if exponent in (1, 2, 3, 4) else NotImplemented
    )


@RULES.on_complex(aten.where.self)
def where(condition: Tensor, x: Any, y: Any) -> Tensor:
    a, b, c, d = _both(x, y)
    return joined(torch.where(condition, a, c), torch.where(condition, b, d))


@RULES.on_complex(aten.eq.Tensor, aten.eq.Scalar)
def equal(x: Any, y: Any) -> Tensor:
    a, b, c, d = _both(x, y)
    return (a == c) & (b == d)


RULES.on_complex(aten.ne.Tensor, aten.ne.Scalar)(lambda x, y: ~equal(x, y))
