"""Writes reports, and reads their data."""

import json
import re

import tosa_operations as op
from tosa_program import Program
from tosac_tools.program import tosac, write_program


def data_of(page):
    (text,) = re.findall(r'<script type="application/json" id="data">(.*)</script>', page)
    return json.loads(text)


def model_of(program, folder):
    """The file of a `Program`, of MLIR text, or the path itself."""
    text = program.text() if isinstance(program, Program) else program
    return write_program(folder, text, [])[0] if isinstance(text, str) else text


def report(program, folder, *flags):
    """Writes report.html into the folder, and returns its data."""
    tosac("report", model_of(program, folder), "-o", folder / "report.html", *flags)
    return data_of((folder / "report.html").read_text())


def layers(count):
    """Equal layers of ten operations, each with two launches and a residual connection."""
    p = Program()
    x = p.random("f32", 1, 8, 16)
    for _ in range(count):
        weight = op.transpose(p.constant("f32", p.rng.uniform(-1, 1, (1, 16, 16))), 0, 2, 1)
        y = op.add(op.apply("tanh", op.matmul(x, weight)), x)
        powers = op.apply("exp", op.sub(y, op.reduce("max", y, 2)))
        x = op.mul(powers, op.apply("reciprocal", op.reduce("sum", powers, 2)))
    p.expect(x)
    return p
