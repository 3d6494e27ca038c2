"""Seeded random programs.

Every finite number is whole and fits its type, so any order of summing and any wider intermediate
gives the same result, and the comparison can be exact.
"""

import math
import random

import numpy as np

import tosa_operations as op
from tosa_control_flow import cond_if, while_loop
from tosa_program import FLOATS, Program

SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 8, 9, 12, 16, 16, 17, 24, 32, 33, 40, 64, 100, 128)
LARGE_SIZES = (*SIZES, 48, 96, 129, 256, 300, 768, 1025, 4096, 70_000)
# Below these, every whole number is in the type.
EXACT = {"f32": 2**11, "f16": 2**11, "bf16": 2**8, "i32": 2**11, "i64": 2**11}


class UnsuitableError(Exception):
    """A step's result would be too big, inexact or unpredictable. The step is left out."""


def magnitude(x):
    return np.abs(x.data).max(initial=0, where=np.isfinite(x.data))


def finite(x):
    if not np.isfinite(x.data).all():
        raise UnsuitableError
    return x


def converted(x, element):
    return op.cast(x if element in FLOATS else finite(x), element)


class Generator:
    def __init__(self, seed):
        self.program, self.random = Program(seed), random.Random(seed)
        self.pick, self.between = self.random.choice, self.random.randint
        self.element = self.pick(["f32", "f32", "f32", "f16", "bf16", "i32"])
        self.has_special_values = self.chance(0.2)
        is_large = self.chance(0.15)
        self.sizes, self.most_elements = (LARGE_SIZES, 400_000) if is_large else (SIZES, 40_000)
        self.values = []
        layout = [self.reshape, self.transpose, self.slice, self.reverse, self.tile, self.pad]
        arithmetic = [self.unary, self.binary, self.select, self.cast, self.rejoin, self.quantize]
        heavy = [self.reduce, self.normalize, self.argmax, self.matmul, self.window, self.dot]
        steps = [*layout, self.concat, self.gather, self.resize, *arithmetic, *heavy]
        # Each program favours a few kinds of step, so that they meet each other often.
        favoured = [self.reshape, self.transpose, self.binary, *self.random.sample(steps, 4) * 2]
        self.steps = [*steps, *favoured * 3, self.control_flow]

    def chance(self, probability):
        return self.random.random() < probability

    def leaf(self, shape, element=None, reach=4):
        element = element or self.element
        data = self.program.whole_numbers(element, tuple(shape), reach)
        if self.chance(0.07):
            return self.program.constant(element, np.full_like(data, data.flat[0]))
        if self.has_special_values and element in FLOATS and data.size > 50:
            data = data.astype(float)
            data.flat[self.pick([0, -1, data.size // 3])] = self.pick([np.nan, np.inf, -np.inf])
        make = self.program.constant if self.chance(0.25) else self.program.argument
        return make(element, data)

    def some_shape(self):
        while True:
            shape = [self.pick(self.sizes) for _ in range(self.between(1, 4))]
            if 4 <= math.prod(shape) <= self.most_elements // 4:
                return shape

    def factors(self, count, rank):
        shape = []
        for _ in range(rank - 1):
            shape.append(self.pick([n for n in range(1, min(count, 512) + 1) if count % n == 0]))
            count //= shape[-1]
        return self.random.sample([*shape, count], rank)

    def with_rank(self, x, rank):
        return x if x.data.ndim == rank else op.reshape(x, *self.factors(x.data.size, rank))

    def axis(self, x):
        return self.pick([*range(x.data.ndim), x.data.ndim - 1])

    def of_shape(self, shape, element, reach=4):
        """An earlier value made to fit, or a new one."""
        count = math.prod(shape)
        earlier = [v for v in self.values if v.element == element and v.data.size >= count]
        same = [v for v in earlier if v.data.size == count]
        if same and self.chance(0.7):
            x = self.pick(same)
        elif earlier and self.chance(0.25):
            x = op.reshape(self.pick(earlier), -1)
            x = op.sliced(x, [self.pick([0, self.between(0, x.data.size - count)])], [count])
        elif len(shape) > 1 and self.chance(0.3):
            order = self.random.sample(range(len(shape)), len(shape))
            x = self.leaf([shape[axis] for axis in order], element, reach)
            return op.transpose(x, *np.argsort(order))
        else:
            return self.leaf(shape, element, reach)
        x = op.clamp(x, -reach, reach) if magnitude(x) > 8 * reach else x
        return x if x.shape == tuple(shape) else op.reshape(x, *shape)

    def partner(self, x):
        shape = [1 if self.chance(0.5) else n for n in x.shape] if self.chance(0.4) else x.shape
        return self.of_shape(shape, x.element)

    def reshape(self, x):
        if x.data.ndim > 4 or self.chance(0.4):
            return op.reshape(x, *self.factors(x.data.size, self.between(1, 4)))
        axis, merged = self.axis(x), self.between(1, 2)
        middle = self.factors(math.prod(x.shape[axis : axis + merged]), 3 - merged)
        return op.reshape(x, *x.shape[:axis], *middle, *x.shape[axis + merged :])

    def transpose(self, x):
        return op.transpose(x, *self.random.sample(range(x.data.ndim), x.data.ndim))

    def slice(self, x):
        size = [self.pick([n, n, max(n // 2, 1), self.between(1, n)]) for n in x.shape]
        spare = np.subtract(x.shape, size).tolist()
        return op.sliced(x, [self.pick([0, n, self.between(0, n)]) for n in spare], size)

    def reverse(self, x):
        return op.reverse(x, self.axis(x))

    def tile(self, x):
        return op.tile(x, [self.pick([1, 1, 2, 3] if n > 1 else [1, 4, 7]) for n in x.shape])

    def pad(self, x):
        amounts = [0, 0, 0, 1, 2, 4]
        pairs = [(self.pick(amounts), self.pick(amounts)) for _ in x.shape]
        return op.pad(x, pairs, self.pick([0, 0, 3]))

    def concat(self, x):
        axis, parts = self.axis(x), [x]
        for _ in range(self.between(1, 3)):
            shape = list(x.shape)
            shape[axis] = self.pick([shape[axis], shape[axis], 1, 3, 4, 8])
            parts.append(self.of_shape(shape, x.element))
        return op.concat(self.random.sample(parts, len(parts)), axis)

    def gather(self, x):
        x = self.with_rank(x, 3)
        shape = (x.shape[0], self.pick(SIZES[:14]))
        make = self.pick([self.program.argument, self.program.constant])
        indices = make("i32", self.program.rng.integers(0, x.shape[1], shape))
        if self.chance(0.3):
            indices = op.clamp(converted(self.of_shape(shape, x.element), "i32"), 0, x.shape[1] - 1)
        return op.gather(x, indices)

    def resize(self, x):
        if not x.is_float:
            return self.tile(x)
        x = self.with_rank(x, 4)
        if max(x.shape[1:3]) > 1000 or min(x.shape[1:3]) == 1:
            return x
        return op.resize(x, [4, 2, 4, 2], [-1, -1], [1, 1], "NEAREST_NEIGHBOR")

    def unary(self, x):
        kind = self.between(0, 2)
        if kind == 0:
            return op.clamp(x, self.between(-6, 0), self.between(2, 9))
        return op.negate(x) if kind == 1 else op.apply("abs", x)

    def combine(self, x, y):
        x, y = self.random.sample([x, y], 2)
        kind = self.pick([op.add, op.add, op.sub, op.mul, "max", "min"])
        return op.extreme(kind, x, y) if isinstance(kind, str) else kind(x, y)

    def binary(self, x):
        return self.combine(x, self.partner(x))

    def rejoin(self, x):
        """Uses one value at two different indices."""
        moved = self.pick([self.transpose, self.reverse])(x)
        return self.combine(x, op.reshape(moved, *x.shape))

    def select(self, x):
        test = op.apply(self.pick(list(op.COMPARISONS)), x, self.partner(x))
        if self.chance(0.3):
            self.program.expect(test)
        return op.select(test, self.partner(x), x)

    def cast(self, x):
        if self.chance(0.4):
            narrow = converted(op.clamp(x, -100, 100), self.pick(["i8", "i16"]))
            return converted(self.pick([self.transpose, self.pad, self.slice])(narrow), x.element)
        return converted(x, self.pick(list(EXACT)))

    def quantize(self, x):
        channels = self.pick([1, x.shape[-1]])
        multiplier = self.program.constant("i32", self.program.rng.integers(2**29, 2**30, channels))
        shift = self.program.constant("i8", self.program.rng.integers(28, 34, channels))
        narrow = op.rescale(converted(x, "i32"), "i8", multiplier, shift, (0, 3), "DOUBLE_ROUND")
        narrow = self.pick([self.transpose, self.pad, self.reshape, self.concat])(narrow)
        return converted(op.table(narrow, self.leaf([256], "i8", 9)), x.element)

    def dot(self, x):
        """A matrix product written as a sum of broadcast products."""
        x = op.clamp(self.with_rank(x, 2), -4, 4)
        size = self.pick(SIZES[:12])
        x, y = op.reshape(x, 1, *x.shape), self.of_shape([size, 1, x.shape[1]], x.element, 2)
        return op.reduce("sum", self.exact(op.mul(x, y)), self.pick([2, 2, 2, 1, 0]))

    def reduce(self, x):
        kind = self.pick(["sum", "sum", "max", "min"])
        for _ in range(self.pick([1, 1, 2])):
            x = self.exact(op.reduce(kind, x, self.axis(x)))
        return x

    def normalize(self, x):
        """In the form of softmax and the norms."""
        rows = self.reshape(x) if self.chance(0.3) else x
        axis = self.axis(rows)
        for _ in range(self.between(1, 2)):
            summary = self.exact(op.reduce(self.pick(["sum", "max"]), rows, axis))
            if self.chance(0.3):
                self.values.append(summary)
            rows = op.clamp(self.exact(op.sub(rows, summary)), -50, 50)
        return op.reshape(rows, *x.shape)

    def argmax(self, x):
        x = self.with_rank(x, max(x.data.ndim, 2))
        return converted(op.argmax(x, self.axis(x)), x.element)

    def factor(self, x, rank):
        """A small operand for a contraction."""
        x = self.with_rank(x, rank)
        x = op.clamp(x, -5, 5) if magnitude(x) > 16 else x
        if not x.is_float:
            return converted(x, "i8")
        return converted(x, "f32") if x.element != "f32" and self.chance(0.3) else x

    def matmul(self, x):
        x = self.factor(x, 3)
        batch, rows, columns = x.shape
        size = min(self.pick(SIZES), max(self.most_elements // (batch * max(rows, columns)), 1))
        if self.chance(0.7):
            product = op.matmul(x, self.of_shape([batch, columns, size], x.element, 2))
        else:
            product = op.matmul(self.of_shape([batch, size, rows], x.element, 2), x)
        return converted(product, self.element) if self.chance(0.7) else product

    def window(self, x):
        x = self.factor(x, 4)
        kernel, stride, dilation = ([self.between(1, most) for _ in "yx"] for most in (3, 2, 2))
        kind = self.pick(["max", "depthwise", "full", "full", "transposed"])
        channels, wide = x.shape[3], x.element if x.is_float else "i32"
        if channels > 128:
            kind = "max"
        if kind == "max":
            dilation, kernel = [1, 1], [max(pair) for pair in zip(kernel, stride, strict=True)]
        padding = []
        for size, k, s, d in zip(x.shape[1:3], kernel, stride, dilation, strict=True):
            reach = (k - 1) * d
            pairs = [(a, b) for a in range(reach + 1) for b in range(reach + 1)]
            fitting = [p for p in pairs if size + sum(p) - reach - 1 in range(0, size + reach, s)]
            if not fitting:
                return converted(x, self.element)
            padding += self.pick(fitting)
        if kind == "max":
            return converted(op.max_pool(x, kernel, stride, padding), wide)
        zeros = (0, 0) if x.is_float else (self.between(-2, 2), self.between(-1, 1))
        # Weights are finite, because TOSA lets padding be multiplied by them or not.
        if kind == "depthwise":
            weight = self.leaf([*kernel, channels, self.between(1, 2)], x.element, 2)
            bias = self.leaf([channels * weight.shape[3]], wide)
            return op.depthwise(x, finite(weight), bias, stride, padding, dilation, zeros)
        weight = self.of_shape([self.pick(SIZES[:16]), *kernel, channels], x.element, 1)
        bias = self.leaf(weight.shape[:1], wide)
        if kind == "full":
            return op.convolve(x, finite(weight), bias, stride, padding, dilation, zeros)
        return op.transpose_convolve(x, finite(weight), bias, stride, padding, zeros)

    def control_flow(self, x):
        y, outer, axis = self.of_shape(x.shape, x.element), self.partner(x), self.axis(x)
        x, y, outer = (op.clamp(value, -9, 9) for value in (x, y, outer))
        choices = [
            lambda a, b: a,
            lambda a, b: b,
            lambda a, b: x,
            lambda a, b: op.add(a, outer),
            lambda a, b: op.sub(op.reverse(a, axis), b),
            lambda a, b: op.sub(b, op.reduce("max", a, axis)),
        ]

        def region():
            first, second = self.pick(choices), self.pick(choices)
            return lambda a, b: [first(a, b), second(a, b)]

        if self.chance(0.4):
            results = cond_if(self.leaf([], "i1"), region(), region(), [x, y])
        else:
            body, rounds = region(), self.program.argument("i32", self.between(0, 3))
            zero, one = (self.program.constant("i32", n) for n in (0, 1))
            _, *results = while_loop(
                [zero, x, y],
                lambda i, a, b: op.apply("greater", rounds, i),
                lambda i, a, b: [op.add(i, one), *body(a, b)],
            )
        self.values.append(results[1])
        return results[0]

    def exact(self, x):
        if x.data.size > self.most_elements or magnitude(x) >= EXACT[x.element]:
            raise UnsuitableError
        return x

    def generate(self):
        self.values = [self.leaf(self.some_shape())]
        unused = list(self.values)
        for _ in range(self.between(4, 18)):
            x = self.values[-1] if self.chance(0.75) else self.pick(self.values)
            try:
                result = self.exact(self.pick(self.steps)(x))
            except UnsuitableError:
                continue
            unused = [*(value for value in unused if value is not x), result]
            self.values.append(result)
        self.program.expect(*unused, *(value for value in self.values if self.chance(0.1)))
        return self.program


def random_program(seed):
    return Generator(seed).generate()
