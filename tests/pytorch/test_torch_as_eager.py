"""Where PyTorch's own decompositions give other values than eager."""

import itertools

import pytest
import torch
from torch.nn import functional as F

import tosac
from tosac_tools.tools import is_full_run

INF, NAN = float("inf"), float("nan")
EXACT = {"rtol": 0, "atol": 0}


def cases(*quick, full=()):
    return [*quick, *(full if is_full_run() else ())]


def strict(function, dynamic=False):
    options = {"strict": True}
    return torch.compile(
        function, backend="tosac", fullgraph=True, dynamic=dynamic, options=options
    )


def check(function, *arguments, dynamic=False, **tolerances):
    """The arguments count too, since it may change them."""
    mine = [each.clone() for each in arguments]
    got, want = (strict(function, dynamic)(*mine), mine), (function(*arguments), arguments)
    torch.testing.assert_close(got, want, equal_nan=True, check_stride=True, **tolerances)


def with_holes(*shape):
    image = torch.rand(shape)
    image.view(-1)[[0, image.numel() // 3, -1]] = torch.tensor([NAN, INF, -INF])
    return image


@pytest.mark.parametrize(
    "dtype", cases(torch.int32, torch.uint8, full=(torch.int8, torch.int16, torch.int64)), ids=str
)
def test_a_shift_past_the_width_moves_every_bit_out(dtype):
    def shifts(x, count):
        by_numbers = [each for n in (-1, 8, 32, 64, 257) for each in (x << n, x >> n)]
        return x << count, x >> count, torch.bitwise_left_shift(3, count), *by_numbers

    x = torch.tensor([[1], [-1], [-77], [100]]).to(dtype)
    check(shifts, x, torch.tensor([0, 1, 7, 8, 15, 16, 31, 32, 33, 63, 64, 65, -1, -64]).to(dtype))


@pytest.mark.parametrize(
    "dtype", cases(torch.float32, full=(torch.float16, torch.bfloat16, torch.float64)), ids=str
)
def test_ldexp_is_exact_wherever_its_result_is_finite(dtype):
    limits = torch.finfo(dtype)
    least = limits.smallest_normal * limits.eps
    x = torch.tensor([0, 0.5, -1.25, 11, least, limits.max, INF, NAN], dtype=dtype)
    exponent = torch.tensor([0, 3, 16, 39, 128, 276, 1024, 2097, 2**31 - 1])
    exponent = torch.cat([exponent, -exponent, torch.tensor([-25, -149, -150, -152, -1075])])
    check(torch.ldexp, x[:, None].repeat(1, len(exponent)), exponent, **EXACT)


def test_ldexp_of_other_types_is_a_product():
    x, whole = torch.tensor([0, 0.5, -3]), torch.tensor([200, 3, -2])
    check(lambda x, whole: (x.ldexp(whole + 0.5), whole.ldexp(whole)), x, whole)


@pytest.mark.parametrize("dtype", cases(torch.bfloat16, full=[torch.float16]), ids=str)
def test_halves_are_rounded_where_eager_rounds_them(dtype):
    def arithmetic(x, three, whole):
        divisors = 3, 0.1, three, three.expand(x.shape), torch.full_like(x, 3), whole
        quotients = [torch.div(x, each, rounding_mode="trunc") for each in divisors]
        return *quotients, x - 386.9, torch.rsub(x, 770.9, alpha=2), x * 0.1, x * whole, x + whole

    x = torch.tensor([386, 392, -386, 3074, 3080, -3074, 9, 0.001], dtype=dtype)
    check(arithmetic, x, torch.tensor(3.0), torch.tensor([3, 257, 2049, 70001] * 2), **EXACT)


@pytest.mark.parametrize(
    "divide", cases(torch.floor_divide, full=(torch.remainder, torch.fmod, lambda x, y: 7 % y))
)
def test_an_integer_division_by_zero_is_an_error(divide):
    compiled, x = strict(lambda x, y: divide(x, y)), torch.tensor([7, -7])
    torch.testing.assert_close(compiled(x, x - 2), divide(x, x - 2))
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        compiled(x, x - 7)


@pytest.mark.parametrize(
    "pick",
    cases(
        F.cross_entropy,
        full=(torch.take, F.multi_margin_loss, lambda x, places: x.index_fill(1, places, 2)),
    ),
)
def test_a_class_or_a_place_out_of_range_is_an_error(pick):
    compiled, x, places = strict(lambda *both: pick(*both)), torch.randn(2, 3), torch.tensor([0, 2])
    torch.testing.assert_close(compiled(x, places), pick(x, places))
    with pytest.raises(RuntimeError, match="index out of range"):
        compiled(x, places * 3)


@pytest.mark.parametrize(
    ("rank", "mode", "padding"),
    cases(
        (2, "bilinear", "zeros"),
        (3, "nearest", "reflection"),
        full=[
            (2, "bilinear", "border"),
            (2, "nearest", "zeros"),
            (2, "bicubic", "zeros"),
            (2, "bicubic", "reflection"),
            (3, "bilinear", "zeros"),
            (3, "bilinear", "border"),
        ],
    ),
)
def test_grid_sample_reads_the_pixels_that_eager_reads(rank, mode, padding):
    def sample(image, grid):
        return [F.grid_sample(image, grid, mode, padding, aligned) for aligned in (False, True)]

    # These hit the centres and the borders of pixels, where the last bit matters.
    lattice = torch.linspace(-1, 1, 43)[:, None].expand(-1, rank)
    odd = torch.tensor([*itertools.product([NAN, INF, -3, 0.1], repeat=rank)])
    grid = torch.cat([lattice, odd, torch.randn(40, rank)]).repeat(2, *[1] * rank, 1)
    check(sample, with_holes(2, 2, *[7] * rank), grid)


@pytest.mark.parametrize(
    ("mode", "shape"),
    cases(
        ("nearest", (3, 5)),
        ("bilinear", (3, 5)),
        full=[
            *(("nearest", shape) for shape in ((3,), (3, 70), (3, 5, 4))),
            *(("nearest-exact", (3, 5)), ("bicubic", (3, 5))),
            *(("linear", (3,)), ("trilinear", (3, 5, 4))),
        ],
    ),
    ids=str,
)
def test_interpolate_keeps_an_axis_where_eager_does(mode, shape):
    def resize(image):
        scales = [1.25, 2.15, 0.7][: len(shape)], [1.1] * len(shape), 3
        resized = [F.interpolate(image, scale_factor=each, mode=mode) for each in scales]
        return *resized, F.interpolate(image, shape, mode=mode)

    check(resize, with_holes(1, 2, *shape))


def test_interpolate_follows_the_layout_with_dynamic_sizes():
    def resize(image):
        return F.interpolate(image, scale_factor=(1.25, 2.0))

    image = torch.rand(1, 5, 3, 70).contiguous(memory_format=torch.channels_last)
    check(resize, image, dynamic=True)


@pytest.mark.parametrize("mode", cases("bilinear", full=["bicubic"]))
def test_interpolate_of_bytes_is_exact(mode):
    def resize(image):
        wider = F.interpolate(image, (5, 9), mode=mode, align_corners=True)
        return wider, F.interpolate(image, scale_factor=(1.7, 0.6), mode=mode)

    check(resize, torch.randint(256, (1, 3, 5, 7), dtype=torch.uint8))


def test_an_update_in_place_reaches_what_eager_aliases():
    aliases = (
        lambda x: F.dropout(x, 0.5, False),
        lambda x: F.dropout(x, 0.0, True),
        lambda x: F.dropout1d(x[0], 0.5, False),
        lambda x: F.dropout2d(x, 0.5, False),
        lambda x: F.dropout3d(x, 0.0, True),
        lambda x: F.alpha_dropout(x, 0.5, False),
        lambda x: F.feature_alpha_dropout(x, 0.5, False),
        lambda x: x.unsafe_chunk(2, 1)[1],
        lambda x: x.unsafe_split(1, 2)[0],
    )

    def update(x):
        hidden = x * 2
        for step, alias in enumerate(aliases):
            alias(hidden).add_(2**step)
        return hidden + F.dropout(x, 0.1, False).relu_()

    kernels = dict(torch.ops.aten.dropout.default.py_kernels)
    check(update, torch.randn(1, 2, 2, 3))
    assert torch.ops.aten.dropout.default.py_kernels == kernels


def test_a_dropout_that_is_returned_is_its_operand():
    x = torch.ones(3)
    with torch.inference_mode():
        assert strict(lambda x: F.dropout(x, 0.5, False))(x) is x


def test_the_logsumexp_of_attention_falls_back():
    def attend(x):
        return torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(x, x, x)

    with pytest.raises(tosac.Error, match="backward"):
        strict(attend)(torch.randn(1, 2, 3, 8))


def test_margin_losses_and_integer_ranges():
    def function(x, labels):
        losses = (
            F.multi_margin_loss(
                x, labels[:, 0], 2, 0.5, x[1].abs().nan_to_num(1, 1), reduction="none"
            ),
            F.multilabel_margin_loss(x, labels, reduction="none"),
        )
        return *losses, torch.linspace(4.3, 50, 9, dtype=torch.int32) + labels[0, 0]

    labels = torch.tensor([[1, 2, -1, 0], [3, -1, 1, 1], [0, 1, 1, 2]])
    check(function, with_holes(3, 4), labels)
