"""Takes the f32 weights out of torch-mlir's text, and puts others in. Needs no NumPy.

In elided text the weights are the resources weight_0, weight_1..., in the order of their first
use, and have no data.
"""

import re
from collections.abc import Iterable
from typing import TextIO

from .workloads import Shape

WEIGHT = re.compile(r'(\s*(%\w+) = "tosa.const"\(\) <\{values = )dense(?:<"0x|_resource<(.*?)>)')
ELIDED = re.compile(r"dense_resource<weight_(\d+)> : tensor<((?:\d+x)*)f32>")
RESOURCE = re.compile(r'\s*([^\s:]+): "0x')
OPENING, CLOSING = "{-#\n  dialect_resources: {\n    builtin: {\n", "\n    }\n  }\n#-}\n"
ALIGNMENT = "04000000"


def elide(lines: Iterable[str]) -> str:
    """Splats and integers stay, since they give the model its structure. Elided text stays too."""
    body: list[str] = []
    # For each weight's value: its line's number, and the text around its data.
    unused: dict[str, tuple[int, str, str]] = {}
    dropped, kept, count = set(), [], 0
    source = iter(lines)
    for line in source:
        if line.startswith("{-#"):
            break
        if (weight := WEIGHT.match(line)) and line.rstrip().endswith("xf32>"):
            start, value, resource = weight.groups()
            ty = line[line.rindex("tensor<") :].rstrip()
            unused[value] = (len(body), start, f" : {ty}}}> : () -> {ty}\n")
            dropped.add(resource)
            body.append("")
            continue
        body.append(line)
        for value in re.findall(r"%\w+", line):
            if value in unused:
                at, start, end = unused.pop(value)
                body[at] = f"{start}dense_resource<weight_{count}>{end}"
                count += 1
    for line in source:
        if (entry := RESOURCE.match(line)) and entry[1] not in dropped:
            kept.append(line.rstrip().removesuffix(","))
    return "".join(body) + OPENING + ",\n".join(kept) + CLOSING


def weight_shapes(elided: str) -> list[Shape]:
    found = {int(number): sizes for number, sizes in ELIDED.findall(elided)}
    return [tuple(map(int, found[number].split("x")[:-1])) for number in range(len(found))]


def restore(elided: str, weights: Iterable[tuple[Shape, bytes]], out: TextIO) -> None:
    """Raises ValueError unless the weights have the text's shapes, but for axes of size 1."""
    start = elided.removesuffix(CLOSING)
    out.write(start)
    separator = "" if start.endswith(OPENING) else ",\n"
    for number, (wanted, (shape, data)) in enumerate(
        zip(weight_shapes(elided), weights, strict=True)
    ):
        if [size for size in shape if size != 1] != [size for size in wanted if size != 1]:
            raise ValueError(f"weight {number} is {list(wanted)} in the export, not {list(shape)}")
        out.writelines([f'{separator}      weight_{number}: "0x{ALIGNMENT}', data.hex(), '"'])
        separator = ",\n"
    out.write(CLOSING)
