"""PyTorch operations on the values where an exporter is likeliest to go wrong.

A function's parameters name its arguments, which `ARGUMENTS` has.
"""

import torch
from torch.nn import functional as F

INF, NAN = float("inf"), float("nan")


def seeded(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


ARGUMENTS = {
    "x": seeded(0, 4, 6),
    "y": seeded(1, 4, 6),
    "cube": seeded(2, 2, 4, 6),
    "image": seeded(3, 2, 4, 7, 9),
    "filters": seeded(4, 4, 4, 3, 3),
    "heads": seeded(5, 2, 4, 8, 16),
    "edge": torch.tensor([0, -0.0, 0.5, -0.5, 1.5, 2.5, -2.5, -7, 30, -100, INF, -INF, NAN]),
    "ties": torch.tensor([[1, 3, 3, 0], [-INF, -INF, -INF, -INF], [1, NAN, 5, NAN]]),
    "whole": torch.tensor([-7, -3, -1, 0, 1, 2, 7, 2**40 + 1]),
    "by": torch.tensor([2, -2, 3, 5, -4, 2, -3, 7]),
    "small": torch.tensor([-128, -3, 0, 1, 100, 127], dtype=torch.int8),
    "byte": torch.tensor([0, 1, 127, 128, 200, 255], dtype=torch.uint8),
    "mask": seeded(6, 4, 6) > 0,
    "ids": torch.tensor([3, 0, 2, 2]),
}

OPERATIONS = {
    "relu": lambda edge: (F.relu(edge), F.relu6(edge), F.leaky_relu(edge), F.hardtanh(edge)),
    "clamp": lambda edge: (edge.clamp(min=1), edge.clamp(max=1), edge.clamp(edge * 0.5, edge * 2)),
    "clamp integers": lambda whole: (whole.clamp(-2, 3), whole.clamp(min=0), whole.relu()),
    "gelu": lambda x: (F.gelu(3 * x), F.gelu(3 * x, approximate="tanh")),
    "smooth activations": lambda edge: (edge.sigmoid(), edge.tanh(), F.softplus(edge), F.elu(edge)),
    "gates": lambda x: (F.silu(x), F.mish(x), F.hardswish(x), F.hardsigmoid(x), F.glu(x)),
    "log sigmoid": lambda x: (F.logsigmoid(30 * x), F.selu(x), F.prelu(x, x[0])),
    "roundings": lambda edge: (edge.round(), edge.floor(), edge.ceil(), edge.trunc(), edge.frac()),
    "sign": lambda edge, whole: (edge.sign(), edge.abs(), -edge, whole.sign(), whole.abs()),
    "negation": lambda whole, small, byte: (-whole, -(whole.int() + 2**31), -small, -byte),
    "signed zeros": lambda edge: (1 / edge.trunc(), 1 / edge.round(), 1 / -edge, 1 / edge.abs()),
    "finite": lambda edge: (edge.isnan(), edge.isinf(), edge.isfinite(), edge.nan_to_num(1, 2, 3)),
    "logarithms": lambda edge: (edge.log(), edge.log2(), edge.log10(), edge.log1p(), edge.expm1()),
    "roots": lambda edge: (edge.sqrt(), edge.rsqrt(), edge.exp(), edge.erf()),
    "reciprocal": lambda edge: (edge.reciprocal(), 2 / edge, edge / edge.flip(0)),
    "trigonometry": lambda x, y: (x.sin(), x.cos(), x.atan(), x.sinh(), x.asin(), x.atan2(y)),
    "powers": lambda edge: (edge**2, edge**3, edge**-1, edge.abs() ** 0.3, 2**edge, edge**0),
    "integer powers": lambda by: (by**2, by**3, by**0.5, 2.0**by),
    "powers that wrap": lambda whole, small, byte: (
        whole**7,
        small**5,
        2**whole,
        2**small,
        2**byte,
        2 ** torch.arange(60, 66),
    ),
    "compare": lambda edge: (edge > 0.5, edge >= 0.5, edge < 0.5, edge <= 0.5, edge != 0.5),
    "compare tensors": lambda edge: (edge != edge, edge >= edge.flip(0), edge < edge.flip(0)),
    "compare mixed": lambda whole, by: (whole > 0.5, whole == 1.5, whole >= by, whole != 2**40 + 1),
    "compare with an inexact number": lambda x: (
        torch.full_like(x, 0.1) * x.sign() > 0.1,
        (x.half().sign() * 0.1) == 0.1,
    ),
    "extremes": lambda edge: (edge.maximum(edge.flip(0)), edge.minimum(edge.flip(0))),
    "integer division": lambda whole, by: (whole // by, whole.div(by, rounding_mode="trunc")),
    "integer remainder": lambda whole, by: (whole % by, whole.fmod(by), whole % 3, whole // -2),
    "division of constants": lambda by: (
        torch.full_like(by, -7) // 2,
        torch.tensor(2**60 + 1) % 3 + by,
    ),
    "neutral constants": lambda edge: (
        edge * 0,
        edge - edge,
        edge / edge,
        0 / edge,
        edge + torch.zeros(2, 1),
    ),
    "true division": lambda whole, by: (whole / by, whole / 2, whole * 0.5, whole + 2**35),
    "bits": lambda whole, by: (whole & by, whole | by, whole ^ by, ~whole),
    "shifts": lambda whole, by: (whole << by.abs(), whole >> by.abs(), whole >> 1, whole << 2),
    "int8": lambda small: (small + small, small * 3, small.sum(), small.float(), small // 3),
    "uint8": lambda byte: (byte.float() / 255, byte > 127, byte.long(), byte + byte),
    "uint8 reductions": lambda byte: (byte.max(), byte.sum(), byte.argmax(), byte.amin()),
    "uint8 arithmetic": lambda byte: (byte // 3, byte % 7, byte >> 1, byte.clamp(5, 150), byte / 2),
    "casts": lambda x, edge: ((9 * x).long(), (9 * x).int(), edge.bool(), x.half(), x.bfloat16()),
    "casts between narrow types": lambda x, byte, small, mask: (
        x.half().bfloat16(),
        x.bfloat16().half(),
        byte.to(torch.int8),
        small.to(torch.uint8),
        byte.short(),
        byte.half(),
        mask.to(torch.int8),
        mask.bfloat16(),
        x.abs().mul(50).to(torch.uint8),
    ),
    "narrowing": lambda whole: (whole.int(), whole.bool(), whole.to(torch.uint8), whole.float()),
    "bool": lambda mask: (~mask, mask & mask.flip(0), mask ^ mask.flip(0), mask.float()),
    "bool arithmetic": lambda mask, x: (mask + mask.flip(0), mask * mask.flip(0), mask * x),
    "bool order": lambda mask: (mask > mask.flip(0), mask.maximum(mask.flip(0)), mask.amax(0)),
    "bool reductions": lambda mask: (mask.sum(), mask.sum(1), mask.any(0), mask.all(1), mask.any()),
    "logic on numbers": lambda edge: (
        edge.logical_not(),
        edge.logical_and(edge.flip(0)),
        edge.all(),
    ),
    "where": lambda mask, x: (
        x.where(mask, 0.0),
        x.masked_fill(mask, -INF),
        mask.where(mask, True),
    ),
    "double": lambda x: (x.double().exp(), ((x.double() + 1e9) - 1e9).float()),
    "double of rank 0": lambda whole: (
        (whole[7].double() - 2**40).float(),
        (whole.sum(dtype=torch.float64) - 2**40).long(),
    ),
    "scalars beyond f32": lambda x: (x * 1e39, x / 1e39),
    "half": lambda x: (x.half() * 3 + 1, x.half().softmax(1), x.half() @ x.half().T),
    "long half sums": lambda x: (
        x.abs().half().repeat(900, 1).sum(0),
        x.bfloat16().repeat(900, 1).mean(0),
    ),
    "scaled": lambda x, y: (x.add(y, alpha=2), x.sub(y, alpha=3), 1 - x, x.lerp(y, 0.3)),
    "sums": lambda cube: (cube.sum(), cube.sum((0, 2)), cube.mean(1, True), cube.prod(2)),
    "variance": lambda cube: (cube.var(), cube.std(1), *torch.var_mean(cube, (0, 2), correction=0)),
    "maximum with ties": lambda ties: (ties.amax(1), ties.amin(1), ties.max(), ties[1].max()),
    "argmax with ties": lambda ties: (
        ties.argmax(1),
        ties.argmin(1),
        ties[0].argmax(),
        *ties.max(1),
    ),
    "integer argmax": lambda whole: (whole.argmax(), whole.argmin(), whole.max(), whole.sum()),
    "norms": lambda x: (x.norm(), x.norm(1, 1), x.norm(INF, 0), F.normalize(x), x.logsumexp(1)),
    "softmax": lambda x, ties: (x.softmax(0), (50 * x).log_softmax(1), ties.softmax(1)),
    "cumulative sum": lambda x, mask, whole: (x.cumsum(1), mask.cumsum(0), whole.cumsum(0)),
    "layer norms": lambda image: (F.layer_norm(image, (7, 9)), F.rms_norm(image, (9,))),
    "group norms": lambda image: (F.group_norm(image, 2), F.instance_norm(image)),
    "products": lambda x, y, cube: (x @ y.T, cube @ y.T, x @ y[0], x[0] @ y[0], cube @ cube.mT),
    "scaled products": lambda x, y: (
        torch.addmm(x[0, :4], x, y.T, beta=2, alpha=3),
        x[0].outer(y[0]),
    ),
    "einsum": lambda cube, x: torch.einsum("bij,kj->bki", cube, x),
    "integer product": lambda by: by.reshape(2, 4) @ by.reshape(4, 2),
    "convolution": lambda image, filters: F.conv2d(image, filters, None, (2, 1), (1, 2), (1, 2)),
    "same padding": lambda image, filters: F.conv2d(image, filters, padding="same"),
    "grouped convolution": lambda image, filters: F.conv2d(image, filters[:, :2], groups=2),
    "depthwise": lambda image, filters: F.conv2d(image, filters[:, :1], None, 2, 1, groups=4),
    "1-d convolution": lambda cube, filters: F.conv1d(cube, filters[..., 0], cube[0, :, 0], 2, 1),
    "3-d convolution": lambda image, filters: F.conv3d(image[:, None], filters[:, None], padding=1),
    "transposed convolution": lambda image, filters: F.conv_transpose2d(
        image, filters, None, 2, 1, 1
    ),
    "widely padded transposed convolution": lambda image, filters: F.conv_transpose2d(
        image, filters[..., :2, :1], filters[:, 0, 0, 0], 3, 3, (2, 1), dilation=2
    ),
    "grouped transposed convolution": lambda image, filters: (
        F.conv_transpose2d(image, filters[:, :1], filters[:, 0, 0, 0], 2, 1, groups=4),
        F.conv_transpose2d(image, filters[:, :3, :2], None, (3, 2), (3, 0), (2, 1), 2, (2, 1)),
    ),
    "grouped transposed convolutions in 1-d and 3-d": lambda image, filters: (
        F.conv_transpose1d(image[:, :, 0], filters[:, :3, 0], None, 3, 1, 2, 2),
        F.conv_transpose3d(image.unflatten(3, (3, 3)), filters[:, None, :2], None, 2, 1, 1, 4),
    ),
    "grouped 3-d convolution": lambda image, filters: (
        F.conv3d(image.unflatten(3, (3, 3)), filters[:, None], filters[:, 0, 0, 0], 2, 1, 1, 4),
        F.conv3d(image.unflatten(3, (3, 3)), filters.view(4, 2, 2, 3, 3), None, 1, 2, (3, 1, 2), 2),
    ),
    "3-d pools": lambda image: (
        F.max_pool3d(image, (2, 3, 2), (3, 2, 1), (1, 0, 1), (1, 2, 1), True),
        F.avg_pool3d(image[None], (3, 2, 3), 2, (1, 0, 1), True, False),
    ),
    "more 3-d pools": lambda image: (
        F.max_pool3d(image[None], 2),
        F.avg_pool3d(image, 2),
        F.avg_pool3d(image, 3, 2, 1, True),
        F.avg_pool3d(image, 3, 2, 1, divisor_override=5),
        F.adaptive_avg_pool3d(image, (3, 2, 4)),
    ),
    "uneven adaptive max pools": lambda image, ties: (
        F.adaptive_max_pool2d(image, (3, 11)),
        F.adaptive_max_pool3d(image, (3, 1, 4)),
        F.adaptive_max_pool1d(ties, 3),
    ),
    "local response norm": lambda image, cube: (
        F.local_response_norm(image, 3, 0.5),
        F.local_response_norm(cube, 2, 0.5),
    ),
    "distances": lambda x, y, cube: (
        torch.cdist(x, y),
        torch.cdist(cube, y, 1),
        torch.cdist(x, x, 3),
    ),
    "max pool": lambda image: (
        F.max_pool2d(image, 3, 2, 1),
        F.max_pool2d(image, 2, ceil_mode=True),
    ),
    "max pool of NaN": lambda ties: (
        F.max_pool2d(ties[None], 2, 1),
        F.adaptive_max_pool2d(ties[None], (3, 1)),
    ),
    "average pool": lambda image: (F.avg_pool2d(image, 3, 2, 1), F.avg_pool2d(image, 2)),
    "uneven average pool": lambda image: (
        F.avg_pool2d(image, 3, 2, 1, count_include_pad=False),
        F.avg_pool2d(image, 2, ceil_mode=True),
    ),
    "adaptive pools": lambda image: (
        F.adaptive_avg_pool2d(image, 1),
        F.adaptive_avg_pool2d(image, 3),
    ),
    "1-d pools": lambda cube: (F.max_pool1d(cube, 2), F.avg_pool1d(cube, 3, 1, 1)),
    "nearest": lambda image: (F.interpolate(image, scale_factor=2), F.interpolate(image, (5, 13))),
    "bilinear": lambda image: (
        F.interpolate(image, (10, 5), mode="bilinear"),
        F.interpolate(image, (10, 5), mode="bilinear", align_corners=True),
    ),
    "padding": lambda image: (
        F.pad(image, (1, 2, -1, 3), value=2),
        F.pad(image, (1, 2, 2, 1), "reflect"),
    ),
    "edge padding": lambda image: (
        F.pad(image, (1, 2, 2, 1), "replicate"),
        F.pad(image, (1, 2, 2, 1), "circular"),
    ),
    "shuffles": lambda image: (F.pixel_shuffle(image, 2), F.unfold(image, 2)),
    "slices": lambda x: (x[1:, ::2] + 1, x[-1] + 1, x[:, -4:-1] + 1, x[2:99] + 1),
    "joins": lambda x, y, mask: (
        torch.cat((x, y, mask), 1),
        torch.stack((x, y), -1),
        x.repeat(2, 3),
    ),
    "rearranged": lambda x: (
        x.flip(0, 1),
        x.roll(2, 1),
        F.pad(x, (1, -1)),
        x.tril(1),
        x.triu(-1),
        x.repeat_interleave(2, 0),
    ),
    "windows": lambda x: (
        x.unfold(1, 3, 2) + 1,
        x.diagonal() + 1,
        x.as_strided((3, 3), (2, 5), 1) + 1,
    ),
    "lookups": lambda x, ids: (
        F.embedding(ids, x),
        x.index_select(1, ids),
        x.gather(1, ids[:, None]),
    ),
    "negative indices": lambda x, ids: (x[ids - 4], x[ids, -ids], x[:, ids]),
    "one hot": lambda ids: F.one_hot(ids, 5),
    "made": lambda x: (
        x + torch.arange(6),
        torch.linspace(0, 1, 7),
        torch.eye(3),
        torch.ones_like(x),
    ),
    "ranges": lambda x: (
        torch.arange(5, -4, -2) + x[0, 0],
        torch.arange(0, 1, 0.25),
        torch.tensor([1, 2]) * 2,
    ),
    "assignment": lambda x, y: assigned(x.clone(), y),
    "indexed assignment": lambda x, y, ids: (
        x.index_put((ids[:3] - 4,), y[:3]),
        x.index_copy(1, ids[:3], y[:, :3]),
        x.index_put((y > 0,), y[0, 0]),
    ),
    "losses": lambda x, y, ids: (
        F.cross_entropy(x, ids),
        F.mse_loss(x, y),
        F.cosine_similarity(x, y),
    ),
    "attention": lambda heads: F.scaled_dot_product_attention(heads, heads.flip(2), heads * 2),
    "causal attention": lambda heads: F.scaled_dot_product_attention(
        heads, heads[:, :2] + 1, heads[:, 2:], is_causal=True, scale=0.3, enable_gqa=True
    ),
    "float remainders": lambda edge: (
        *(f(edge[:, None] * 1e20, edge + 0.1) for f in (torch.fmod, torch.remainder)),
        edge[:, None] // edge,
        edge[:, None] % edge,
        (edge * 1e6) % 6.28,
    ),
    "special functions": lambda edge: (
        *(
            edge.erfc(),
            edge.lgamma(),
            edge.digamma(),
            (edge / 2.5).erfinv(),
            edge.clamp(-9, 9).i0(),
        ),
        *(torch.special.erfcx(edge), torch.special.i1e(edge), torch.special.ndtri(edge / 30)),
    ),
    "bits of floats": lambda edge, byte: (
        *(
            edge.signbit(),
            edge.half().signbit(),
            (edge * 0 + 1).copysign(edge),
            edge.view(torch.int32),
        ),
        *(
            edge.view(torch.uint8),
            byte.view(torch.int16),
            byte.view(torch.float16),
            edge.hypot(edge.flip(0)),
        ),
    ),
    "scatters": lambda x, y, ids, mask: (
        *(x.index_add(0, ids, y), x.scatter_add(0, ids.expand(3, 4), y), x.masked_scatter(mask, y)),
        x.scatter_reduce(1, ids.expand(4, 4), y, "mean", include_self=False),
        x.index_put((ids, -ids), y[0, :4], accumulate=True),
    ),
    "sorts": lambda edge, x, byte: (
        *(*edge.sort(stable=True), *x.topk(2), *x.median(0), *byte.sort(descending=True)),
        *(*edge.cummax(0), x.cumprod(1), x.logcumsumexp(0), torch.bucketize(edge, x[0].sort()[0])),
    ),
    "pool indices": lambda image, ties: (
        *F.max_pool2d(image, 3, 2, 1, ceil_mode=True, return_indices=True),
        *F.max_pool1d(ties, 2, 1, 1, return_indices=True),
        *F.adaptive_max_pool2d(image, (3, 4), True),
    ),
    "complex numbers": lambda x, y: (
        (torch.complex(x, y) * torch.polar(y, x) / (1 + 2j)).conj() @ torch.complex(y, x).T,
        *(
            torch.fft.rfft(x),
            torch.fft.irfft(torch.fft.rfft(x, dim=0), dim=0),
            torch.fft.fft2(x).abs(),
        ),
    ),
    "empty tensors": lambda x, ids: (
        *(x[:0] + 1, x[:0].sum(0), x[:, :0] @ x[:0], torch.cat([x[:0], x, x.new_zeros(0)])),
        *(x[ids[:0]], x.index_add(0, ids[:0], x[:0]), x[:0].softmax(0), x[:, :0].mean(1)),
    ),
    "antialiased": lambda image: [
        F.interpolate(image, (3, 13), mode=mode, antialias=True) for mode in ("bilinear", "bicubic")
    ],
    "attention that hides a whole row": lambda heads: F.scaled_dot_product_attention(
        heads, heads, heads, attn_mask=(heads[0, 0, :, :8] > 0).tril(-1)
    ),
}


def assigned(x, y):
    x[1] = y[0]
    x[:, ::2] += 1
    x[2:, 1].zero_()
    return x
