"""Loops and branches, and above all the buffers that carry their values."""

import itertools

import pytest

import tosa_operations as op
from tosa_control_flow import cond_if, while_loop
from tosa_program import Program

pytestmark = pytest.mark.on_source(2, 6, and_ptx=True)


@pytest.fixture
def p():
    return Program()


def repeat(rounds, start, body):
    """The values after `rounds` rounds of `body`, which is given the round's number first."""
    zero, one = (rounds.program.constant("i32", n) for n in (0, 1))
    return while_loop(
        [zero, *start],
        lambda i, *_: op.apply("greater", rounds, i),
        lambda i, *values: [op.add(i, one), *body(i, *values)],
    )[1:]


BODIES = {
    "swap": lambda i, a, b, c: [b, a, c],
    "rotate": lambda i, a, b, c: [b, c, a],
    "repeat": lambda i, a, b, c: [b, b, a],
    "fibonacci": lambda i, a, b, c: [b, op.add(a, b), a],
    "one_sum_twice": lambda i, a, b, c: [total := op.add(a, c), total, b],
    "transpose": lambda i, a, b, c: [op.transpose(a, 1, 0), op.reverse(b, 0), op.reverse(c, 1)],
    "old_value_read_late": lambda i, a, b, c: [op.add(b, c), op.reverse(a, 0), op.sub(a, b)],
    "row_maximum": lambda i, a, b, c: [op.sub(a, op.reduce("max", a, 0)), op.add(b, a), c],
    "round_number": lambda i, a, b, c: [op.add(a, op.cast(op.reshape(i, 1, 1), "f32")), a, b],
}


@pytest.mark.parametrize("rounds", [0, 1, 4])
@pytest.mark.parametrize("body", BODIES)
def test_carried_values(p, body, rounds):
    start = [p.random("f32", 40, 40) for _ in range(3)]
    p.expect(*repeat(p.argument("i32", rounds), start, BODIES[body]), start[0])
    p.check()


@pytest.mark.parametrize("rounds", [0, 3])
def test_outer_values_and_constants(p, rounds):
    x = p.random("f32", 5, 300)
    computed, weight = op.reverse(op.add(x, x), 1), p.constant("f32", x.data[::-1])

    def body(i, a, b, c, d):
        scratch = op.reduce("max", op.mul(op.add(a, computed), weight), 1)
        return [op.add(scratch, computed), computed, weight, op.add(d, op.add(b, c))]

    results = repeat(p.argument("i32", rounds), [computed, x, x, weight], body)
    p.expect(*results, op.add(results[0], computed), results[0])
    p.check()


def test_constant_start_and_count(p):
    start = p.constant("i32", [1, 2, 3])
    p.expect(*repeat(p.constant("i32", 5), [start], lambda i, a: [op.add(a, start)]), start)
    p.check()


def test_unused_results(p):
    start = [p.random("f32", 40, 40) for _ in range(3)]
    p.expect(repeat(p.argument("i32", 3), start, BODIES["fibonacci"])[2])
    p.check()


def test_a_carried_condition(p):
    limit = p.argument("i32", [1000])

    def body(going, x):
        doubled = op.add(x, x)
        return [op.apply("greater", limit, doubled), doubled]

    start = [p.argument("i1", [True]), p.argument("i32", [3])]
    p.expect(*while_loop(start, lambda going, x: going, body))
    p.check()


def test_a_condition_that_reduces(p):
    limit = p.constant("f32", [1e5])
    (x,) = while_loop(
        [op.apply("abs", p.random("f32", 500))],
        lambda x: op.apply("greater", limit, op.reduce("sum", x, 0)),
        lambda x: [op.add(x, op.reverse(x, 0))],
    )
    p.expect(x)
    p.check()


@pytest.mark.parametrize("element", ["f32", "f16"])
def test_a_recurrent_layer(p, element):
    weight = p.constant(element, p.whole_numbers(element, (1, 48, 48), 1))
    steps = p.random(element, 1, 4, 48)

    def body(i, state):
        total = op.add(
            op.matmul(state, weight), op.cast(op.gather(steps, op.reshape(i, 1, 1)), "f32")
        )
        return [op.cast(op.clamp(total, -5, 5), element)]

    p.expect(*repeat(p.argument("i32", 4), [p.random(element, 1, 35, 48)], body))
    p.check()


def test_nested_loops(p):
    def outer(i, a, b):
        c, d = repeat(i, [b, a], lambda j, c, d: [op.add(d, a), op.reverse(c, 0)])
        (e,) = repeat(i, [c], lambda j, e: [op.sub(e, b)])
        return [d, e]

    p.expect(*repeat(p.argument("i32", 4), [p.random("i32", 333) for _ in "ab"], outer))
    p.check()


def test_an_inner_loop_that_yields_the_outer_loops_values(p):
    def outer(i, a, b):
        return repeat(i, [op.add(a, b), op.sub(a, b)], lambda j, c, d: [op.add(c, d), a])

    p.expect(*repeat(p.argument("i32", 4), [p.random("i32", 333) for _ in "ab"], outer))
    p.check()


@pytest.mark.parametrize("source", ["argument", "constant"])
@pytest.mark.parametrize("taken", [False, True])
def test_branches(p, taken, source):
    test, x, y = getattr(p, source)("i1", taken), p.random("f32", 9, 33), p.random("f32", 9, 33)
    outer, weight = op.mul(x, y), p.constant("f32", x.data[::-1])
    p.expect(*cond_if(test, lambda a, b: [a, b], lambda a, b: [b, a], [x, outer]))
    p.expect(*cond_if(test, lambda: [outer, outer], lambda: [weight, op.add(outer, x)]))
    p.expect(*cond_if(test, lambda: [op.add(x, y)] * 2, lambda: [op.add(x, y), op.sub(x, y)]))
    p.expect(op.add(x, y), outer)
    p.check()


@pytest.mark.parametrize(("first", "second"), list(itertools.product([False, True], repeat=2)))
def test_nested_branches_with_a_loop(p, first, second):
    tests, x = [p.argument("i1", [flag]) for flag in (first, second)], p.random("i32", 70)
    rounds = p.argument("i32", 3)

    def doubled():
        return repeat(rounds, [x], lambda i, a: [op.add(a, a)])

    (result,) = cond_if(
        tests[0],
        lambda: cond_if(tests[1], doubled, lambda: [x]),
        lambda: cond_if(tests[1], lambda: [op.negate(x)], lambda: [op.reverse(x, 0)]),
    )
    p.expect(op.add(result, x))
    p.check()


@pytest.mark.parametrize("as_operands", [False, True])
def test_a_branch_in_a_loop(p, as_operands):
    one = p.constant("i32", 1)

    def body(i, a, b):
        is_odd = op.apply("equal", op.apply("bitwise_and", i, one), one)
        return cond_if(
            is_odd,
            lambda a=a, b=b: [b, a],
            lambda a=a, b=b: [op.add(op.reverse(a, 0), b), a],
            [a, b] if as_operands else [],
        )

    p.expect(*repeat(p.argument("i32", 5), [p.random("i32", 600) for _ in "ab"], body))
    p.check()
