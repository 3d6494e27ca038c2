"""Feeds the compiler small programs with a few mistakes in each. It must compile or refuse them.

A crash, an internal fault, a refusal that does not name the file, and a compile that takes over
10 s or 4 GB all count as failures. A seed gives the same program for the same checkout.
"""

import argparse
import os
import random
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from . import ROOT
from .tools import tosac_path

SECONDS = 10
MEMORY_KIB = 4 << 20
LONGEST_SAMPLE = 2500

EDGES = (0, 1, 2, 3, 5, 8, 33, 64, 257, 65536, 2**30, 2**31 - 1, 2**31, 2**32, 2**62, 2**63 - 1)
ELEMENTS = ["i1", "i4", "i8", "ui8", "si8", "i16", "ui16", "i32", "ui32", "i48", "i64", "index"]
ELEMENTS += ["f16", "bf16", "f32", "f64", "f8E5M2", "complex<f32>"]
TARGETS = ["ptx"] * 6 + ["cuda", "hip", "metal", "spirv", "wgsl"]

NUMBER = r"(?<![\w%#.^])-?\d+(?![\w.])"
TENSOR = r"tensor<[^<>]*>"
ELEMENT = r"(?<![a-wyz_])(?:u?i\d+|b?f\d+|index)\b"
OPERATION = r"\b(?:tosa|arith|math|linalg|tensor|scf)\.\w+(?=[ \"])"
VALUE = r"%\w+(?:#\d)?"
TOKEN = r'"[^"]*"|[%#!@^]?[\w.]+|\S'


@cache
def samples() -> list[str]:
    """The repository's small programs: every TOSA operation, edge cases and lit tests."""
    texts = (ROOT / "tests/programs/every_operation.mlir").read_text().split("\n\n") * 3
    texts += [path.read_text() for path in sorted(ROOT.glob("tests/cases/edge/*/model.mlir"))]
    for stage in ("import", "lower", "fuse"):
        for path in sorted(ROOT.glob(f"lit-tests/{stage}/*.mlir")):
            parts = re.split(r"(?m)^//--- .*", path.read_text())
            texts += [part for part in parts if "exits 1" not in part]
    texts = [re.sub(r"(?m)^\s*//.*\n", "", text).strip() + "\n" for text in texts]
    return [text for text in texts if "func.func" in text and len(text) <= LONGEST_SAMPLE]


def change(rng: random.Random, text: str, pattern: str, new: Callable[[str], str]) -> str:
    """Changes one match, or all that equal it, which keeps a program consistent more often."""
    matches = list(re.finditer(pattern, text))
    if not matches:
        return text
    match = rng.choice(matches)
    changed = new(match[0])
    if rng.random() < (0.85 if pattern in (TENSOR, ELEMENT) else 0.2):
        return re.sub(pattern, lambda each: changed if each[0] == match[0] else each[0], text)
    return text[: match.start()] + changed + text[match.end() :]


def another(rng: random.Random, text: str, pattern: str) -> Callable[[str], str]:
    return lambda old: str(rng.choice(re.findall(pattern, text) or [old]))


def number(rng: random.Random, old: str) -> str:
    near = int(old) + rng.choice((-1, 1))
    return str(rng.choice([near, near, -1, 0, rng.choice(EDGES), -rng.choice(EDGES) - 1]))


def tensor(rng: random.Random, old: str) -> str:
    *sizes, element = re.split(r"(?<=[\d?*])x", old[len("tensor<") : -1])
    at, size = rng.randrange(len(sizes) + 1), str(rng.choice(["?", "?", 1, rng.choice(EDGES)]))
    shapes = [
        [*sizes[:at], size, *sizes[at + 1 :]],
        [*sizes[:at], size, *sizes[at:]],
        sizes[:at] + sizes[at + 1 :],
        rng.sample(sizes, len(sizes)),
        ["?"] * len(sizes),
        ["*"],
    ]
    return f"tensor<{'x'.join([*rng.choice(shapes), element])}>"


def lines_changed(rng: random.Random, text: str) -> str:
    lines = text.splitlines(keepends=True) or [""]
    at, other = rng.randrange(len(lines)), rng.randrange(len(lines))
    foreign = rng.choice(rng.choice(samples()).splitlines(keepends=True))
    lines[at : at + 1] = rng.choice([[], [lines[other]], [lines[at], lines[other]], [foreign]])
    return "".join(lines)


def constant_as_argument(rng: random.Random, text: str) -> str:
    constants = re.findall(r"(?m)^( *(%\w+) = .*const.* (\S+)\n)", text)
    if not constants:
        return text
    line, name, ty = rng.choice(constants)
    given = rf"\1{name}: {ty}, "
    return re.sub(r"(func\.func @\w+\()", given, text.replace(line, "")).replace(", )", ")")


def mutated(rng: random.Random, text: str) -> str:
    constants = ["dense<0>", "dense<-1>", "dense<0.0>", "dense<0x7F800000>", "dense<>", "dense<1>"]
    constants += ["dense_resource<absent>", "sparse<>", 'dense<"0x01">', "dense<2147483647>"]
    size = str(rng.choice(["?", 1, *EDGES]))
    ways: list[tuple[int, str, Callable[[str], str]]] = [
        (6, NUMBER, lambda old: number(rng, old)),
        (6, TENSOR, lambda old: tensor(rng, old)),
        (3, ELEMENT, lambda _: rng.choice(ELEMENTS)),
        (3, OPERATION, another(rng, text + rng.choice(samples()), OPERATION)),
        (2, VALUE, another(rng, text, VALUE)),
        (2, r"dense<[^<>]*>", lambda _: rng.choice(constants)),
        (1, r"\b(?:true|false)\b", lambda old: "true" if old == "false" else "false"),
        (
            1,
            r"\bd\d\b",
            lambda old: rng.choice(["d0", "d1", f"{old} * {size}", f"{old} mod {size}"]),
        ),
        (1, r"\w+ = [^,{}=]*, ", lambda _: ""),
        (1, TOKEN, another(rng, text, TOKEN)),
        (1, TOKEN, lambda _: ""),
    ]
    choice = rng.random()
    if choice < 0.08:
        return lines_changed(rng, text)
    if choice < 0.14:
        return constant_as_argument(rng, text)
    if choice < 0.17:
        return change(rng, text, r"(?<=values = )dense<[^<>]*>", lambda _: "dense_resource<absent>")
    if choice < 0.3:
        # One size, wherever it stands.
        old = rng.choice(re.findall(r"(?<=[<x])\d+(?=x)", text) or ["1"])
        return re.sub(rf"(?<=[<x]){old}(?=x)", size, text)
    usable = [way for way in ways if re.search(way[1], text)] or ways
    [(_, pattern, new)] = rng.choices(usable, [weight for weight, _, _ in usable])
    return change(rng, text, pattern, new)


@dataclass(frozen=True)
class Outcome:
    """`verdict` is compiled, invalid, unsupported, over a limit, or failed."""

    verdict: str
    message: str


def compile_capped(program: bytes, *flags: str) -> Outcome:
    """Time counts on the CPU, so that a busy machine fails nothing."""
    script = f'ulimit -c 0; ulimit -v {MEMORY_KIB}; ulimit -t {SECONDS}; exec "$@"'
    command = ["sh", "-c", script, "sh", str(tosac_path()), "-", *flags]
    done = subprocess.run(command, input=program, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    message = done.stderr.decode(errors="replace")
    refusal = re.match(r"<stdin>[:\d]* error: (invalid|unsupported|over a limit): ", message)
    if done.returncode == 1 and refusal:
        return Outcome(refusal[1], message)
    if done.returncode == 0:
        return Outcome("compiled", message)
    return Outcome("failed", f"exit {done.returncode}: {message}")


def program_of(seed: int) -> tuple[bytes, str]:
    """The text, and the target to compile it for."""
    rng = random.Random(seed)
    text = rng.choice(samples())
    for _ in range(rng.choice((1, 1, 1, 2, 2, 3))):
        text = mutated(rng, text)
    return text.encode(), rng.choice(TARGETS)


def campaign(
    seeds: range,
    folder: Path,
    jobs: int = 1,
    make: Callable[[int], tuple[bytes, str]] = program_of,
    suffix: str = ".mlir",
) -> tuple[Counter[str], list[str]]:
    """Counts the verdicts, and describes each failure. Its program is kept in the folder."""

    def attempt(seed: int) -> tuple[str, str]:
        file, target = make(seed)
        outcome = compile_capped(file, "--target", target)
        path = folder / f"{seed}{suffix}"
        if outcome.verdict == "failed":
            folder.mkdir(parents=True, exist_ok=True)
            path.write_bytes(file)
        return outcome.verdict, f"{path} --target {target}: {outcome.message[:600]}"

    with ThreadPoolExecutor(jobs) as pool:
        results = list(pool.map(attempt, seeds))
    failures = [why for verdict, why in results if verdict == "failed"]
    return Counter(verdict for verdict, _ in results), failures


def main(run: Callable[[range, Path, int], tuple[Counter[str], list[str]]] = campaign) -> None:
    parser = argparse.ArgumentParser(prog="scripts/mutate", description=__doc__)
    parser.add_argument("--count", type=int, default=20_000, help="how many programs")
    parser.add_argument("--seed", type=int, default=0, help="that of the first")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--onnx", action="store_true", help="ONNX's node tests, in place of MLIR")
    args = parser.parse_args()
    seeds = range(args.seed, args.seed + args.count)
    verdicts, failures = run(seeds, ROOT / "target/mutations", args.jobs)
    print(*failures, ", ".join(f"{n} {verdict}" for verdict, n in verdicts.most_common()), sep="\n")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
