"""Loops and branches. A region is a Python function, called for its text and again to run it."""

from tosa_program import names, signature, types


def trace(program, function, values):
    """The text of a region that takes the values, and what it yields for them."""
    outer, program.lines = program.lines, []
    arguments = [program.value(value.element, value.data) for value in values]
    results = function(*arguments)
    header = [f"^bb0({signature(arguments)}):"] if arguments else []
    lines = [*header, *program.lines, f"tosa.yield {names(results)} : {types(results)}"]
    program.lines = outer
    return "{\n    " + "\n    ".join(lines) + "\n  }", results


def with_regions(program, name, operands, regions, final):
    results = [program.value(value.element, value.data) for value in final]
    program.lines.append(
        f'{names(results)} = "tosa.{name}"({names(operands)}) ({", ".join(regions)})'
        f" : ({types(operands)}) -> ({types(results)})"
    )
    return results


def while_loop(start, condition, body):
    program = start[0].program

    def test(*values):
        return [condition(*values)]

    regions = [trace(program, function, start)[0] for function in (test, body)]
    values = start
    while trace(program, test, values)[1][0].data.item():
        values = trace(program, body, values)[1]
    return with_regions(program, "while_loop", start, regions, values)


def cond_if(condition, then, otherwise, operands=()):
    program = condition.program
    traced = [trace(program, function, operands) for function in (then, otherwise)]
    final = traced[0 if condition.data.item() else 1][1]
    regions = [text for text, _ in traced]
    return with_regions(program, "cond_if", [condition, *operands], regions, final)
