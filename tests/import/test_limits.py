"""Programs that are too deep or too big are handled or refused quickly, in little memory."""

import resource
import subprocess
from itertools import pairwise

import numpy as np
import pytest

from tosac_tools.program import run_text
from tosac_tools.tools import is_full_run, tosac_path

SECONDS = 10
MEMORY = 4 << 30
T = "tensor<2xf32>"


def function(name, *lines, result="%x"):
    body = "\n".join(lines)
    return f"func.func @{name}(%x: {T}, %c: i1) -> {T} {{\n{body}\nreturn {result} : {T}\n}}\n"


def calls(name, callee, count=1):
    names = ["%x", *(f"%{i}" for i in range(count + 1))]
    lines = [f"%{i} = func.call @{callee}({names[i]}, %c) : ({T}, i1) -> {T}" for i in range(count)]
    return function(
        name, *lines, f"%{count} = tosa.abs %{count - 1} : ({T}) -> {T}", result=names[-1]
    )


def tower(height, width):
    names = ["main", *(f"f{i}" for i in range(height))]
    return "".join(calls(a, b, width) for a, b in pairwise(names)) + function(names[-1])


def regions(depth, inside=""):
    return "scf.if %c {\n" * depth + inside + "}\n" * depth


def loops_in_conditions(depth):
    """Loops that hand their bodies something else than they were given."""
    text = ""
    for i in range(depth):
        text = f"""%r{i} = scf.while (%a{i} = %x) : ({T}) -> {T} {{ {text}
            scf.condition(%c) %x : {T} }} do {{ ^bb0(%b: {T}): scf.yield %b : {T} }}\n"""
    return function("main", text)


def aliases(count, step, sigil="#", first="1"):
    lines = [f"{sigil}a{i + 1} = {step.replace('$', f'{sigil}a{i}')}\n" for i in range(count)]
    return f"{sigil}a0 = {first}\n{''.join(lines)}" + function(
        "main", f'"my.op"() {{a = {sigil}a{count}}} : () -> ()'
    )


def constant(ty, value="1.0"):
    body = f"%0 = arith.constant dense<{value}> : {ty} return %0 : {ty}"
    return f"func.func @main() -> {ty} {{ {body} }}"


def affine(expression):
    return f"#map = affine_map<(d) -> ({expression})>"


def chain(count):
    lines = [f"%{i + 1} = tosa.abs %{i} : ({T}) -> {T}" for i in range(count)]
    return function("main", f"%0 = tosa.abs %x : ({T}) -> {T}", *lines, result=f"%{count}")


def concat(count):
    operands, types = ", ".join(["%x"] * count), ", ".join([T] * count)
    joined = f"tensor<{2 * count}xf32>"
    return f"""func.func @main(%x: {T}) -> {joined} {{
        %0 = tosa.concat {operands} {{axis = 0 : i32}} : ({types}) -> {joined}
        return %0 : {joined} }}"""


def deep_locations():
    lines = [f"#l{i + 1} = loc(callsite(#l{i} at #l{i}))\n" for i in range(20_000)]
    return f"#l0 = loc(unknown)\n{''.join(lines)}{function('main')} loc(#l20000)"


def sum_of_a_splat(count):
    ty = f"tensor<{count}xf32>"
    return f"""func.func @main() -> tensor<1xf32> {{
        %0 = arith.constant dense<1.0> : {ty}
        %1 = tosa.reduce_sum %0 {{axis = 0 : i32}} : ({ty}) -> tensor<1xf32>
        return %1 : tensor<1xf32> }}"""


def big_constants(steps, side):
    """A square of sums, reversed again and again, and then its first row."""
    ramp, square = list(range(side)), f"tensor<{side}x{side}xi32>"
    row, column = f"tensor<1x{side}xi32>", f"tensor<{side}x1xi32>"
    lines = [
        f"%{i + 1} = tosa.reverse %{i} {{axis = {i % 2} : i32}} : ({square}) -> {square}"
        for i in range(steps)
    ]
    return f"""func.func @main() -> {row} {{
        %a = arith.constant dense<{[ramp]}> : {row}
        %b = arith.constant dense<{[[2 * i] for i in ramp]}> : {column}
        %0 = tosa.add %a, %b : ({row}, {column}) -> {square}
        {" ".join(lines)}
        %at = tosa.const_shape values(dense<0> : tensor<2xindex>) : () -> !tosa.shape<2>
        %size = tosa.const_shape values(dense<[1, {side}]> : tensor<2xindex>) : () -> !tosa.shape<2>
        %r = tosa.slice %{steps}, %at, %size : ({square}, !tosa.shape<2>, !tosa.shape<2>) -> {row}
        return %r : {row} }}"""


LIMIT = "error: over a limit: "
BRACKETS = LIMIT + "brackets are nested more than 200 deep"
OPERATORS = LIMIT + "an expression with more than 200 operators"
ALIASES = LIMIT + "aliases stand for more than"
ELEMENTS = "has more than 4398046511104 elements"
CALL = f"%0 = func.call @f(%x, %c) : ({T}, i1) -> {T}"

# What each is refused with, or None if it compiles.
PROGRAMS = {
    "brackets": (lambda: "#a = " + "[" * 200_000 + "]" * 200_000, BRACKETS),
    "types": (lambda: "!a = " + "tuple<" * 200_000, BRACKETS),
    "regions": (lambda: function("main", regions(5000)), BRACKETS),
    "fewer regions": (lambda: function("main", regions(33)), LIMIT + "loops and branches"),
    "regions through a call": (
        lambda: function("f", regions(20)) + function("main", regions(20, CALL)),
        LIMIT + "loops and branches",
    ),
    "loops in conditions": (lambda: loops_in_conditions(30), LIMIT + "more than 250000 operations"),
    "sum": (lambda: affine("d + " * 200_000 + "d"), OPERATORS),
    "minus signs": (lambda: affine("-" * 200_000 + "d"), OPERATORS),
    "divisions": (lambda: affine("d" + " floordiv 2mod 3" * 100_000), OPERATORS),
    "chain of aliases": (lambda: aliases(100_000, "[$]"), BRACKETS),
    "doubling attributes": (lambda: aliases(90, "[$, $]"), ALIASES),
    "doubling types": (lambda: aliases(90, "tuple<$, $>", "!", "f32"), ALIASES),
    "locations": (deep_locations, None),
    "splat": (lambda: constant(f"tensor<{1 << 43}xf32>"), ELEMENTS),
    "listed elements": (
        lambda: function("main", f"%0 = tensor.from_elements %c : tensor<{1 << 30}xi1>"),
        LIMIT + "a list of more than 10000 elements",
    ),
    "operands": (lambda: concat(200_000), LIMIT + "an operation with more than 10000 operands"),
    "most operands": (lambda: concat(10_000), None),
    "arguments": (
        lambda: f"func.func @main({', '.join(f'%x{i}: {T}' for i in range(100_001))}) {{ return }}",
        LIMIT + "a function with more than 100000 arguments",
    ),
    "stored splat": (lambda: constant(f"tensor<{1 << 33}xf32>"), None),
    "sum of a longer splat": (lambda: sum_of_a_splat(1 << 37), None),
    "splat within the limit": (lambda: constant(f"tensor<{1 << 30}xf32>"), None),
    "sum of a splat": (lambda: sum_of_a_splat(1 << 30), None),
    "overflowing shape": (lambda: constant(f"tensor<{1 << 32}x{1 << 32}xf32>"), ELEMENTS),
    "overflowing size": (lambda: constant(f"tensor<{1 << 80}xf32>"), ELEMENTS),
    "rank": (lambda: constant(f"tensor<{'1x' * 200_000}f32>"), LIMIT + "a type with more than 32"),
    "greatest rank": (lambda: constant(f"tensor<{'1x' * 32}f32>"), None),
    "long shape": (lambda: f"!a = !tosa.shape<{1 << 30}>", LIMIT + "a shape of more than 64"),
    "wide integer": (lambda: constant("tensor<2xi16000000>", "1"), LIMIT + "an integer of more"),
    "long number": (lambda: "#a = " + "9" * 1_000_000, LIMIT + "a name or number"),
    "result number": (lambda: function("main", result="%y#2000000000"), LIMIT + "an operation"),
    "splats in variables": (
        lambda: (
            "".join(f"tosa.variable @v{i} = dense<1> : tensor<{40 << 20}xi32>" for i in range(30))
            + function("main")
        ),
        LIMIT + "variables start as",
    ),
    "recursion": (lambda: calls("main", "main"), "a call of @main, which is recursive"),
    "mutual recursion": (
        lambda: calls("main", "f") + calls("f", "g", 2) + calls("g", "f", 2),
        "a call of @f, which is recursive",
    ),
    "doubling calls": (lambda: tower(60, 2), LIMIT + "more than 250000 operations, with calls"),
    "chain of calls": (lambda: tower(5000, 1), LIMIT + "calls are nested more than 100 deep"),
    "longest chain of calls": (lambda: tower(100, 1), None),
    "operations": (lambda: chain(250_000), LIMIT + "more than 250000 operations"),
}


def capped(path, stdin=None):
    """Time counts on the CPU, so that a busy machine fails nothing."""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))

    return subprocess.run(
        [tosac_path(), path], stdin=stdin, capture_output=True, text=True, preexec_fn=cap
    )


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_is_handled_or_refused(name, tmp_path):
    make, wanted = PROGRAMS[name]
    path = tmp_path / "model.mlir"
    path.write_text(make())
    done = capped(path)
    assert done.returncode == (1 if wanted else 0), done.stderr[:1000]
    assert (wanted or "") in done.stderr and len(done.stderr) < 1000, done.stderr[:1000]


def test_a_file_that_is_too_long(tmp_path):
    path = tmp_path / "model.mlir"
    with path.open("wb") as file:
        file.truncate(65 << 30)
    done = capped(path)
    path.unlink()
    assert done.returncode == 1 and LIMIT + "the file has more than 64 GiB" in done.stderr


@pytest.mark.skipif(not is_full_run(), reason="slow; set TOSAC_FULL=1")
def test_text_with_no_end():
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as endless:
        done = capped("-", stdin=endless.stdout)
    assert done.returncode == 1 and LIMIT + "more than 1 GiB of text" in done.stderr


@pytest.mark.skipif(not is_full_run(), reason="slow; set TOSAC_FULL=1")
def test_folding_stops_at_its_budget_and_the_device_does_the_rest(tmp_path):
    """All of these constants together would take 6 GiB."""
    text, path = big_constants(102, 4000), tmp_path / "model.mlir"
    path.write_text(text)
    assert capped(path).returncode == 0
    [row] = run_text(text, [], "--device", "sim")
    np.testing.assert_array_equal(row[0], np.arange(4000)[::-1] + 2 * 3999)
