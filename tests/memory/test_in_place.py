"""A result takes its operand's memory, which is copied only where the old value is still read."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

from host_program import Caller
from tosac_tools.manifest import Json, reachable
from tosac_tools.program import Array, numbered, run_files, tosac, write_program
from tosac_tools.targets import CUDA, SIMULATED, SPIRV, WGSL, Target
from tosac_tools.tools import is_full_run

on_all = pytest.mark.on_source(2, 20, targets=(*SIMULATED, SPIRV, WGSL), and_ptx=True)

CACHE = np.arange(64 * 8, dtype=np.int32).reshape(1, 64, 8)
ROWS, NEW = np.int32([[5, 63]]), -np.arange(16, dtype=np.int32).reshape(1, 2, 8)
SCATTER = "(!cache, tensor<1x2xi32>, tensor<1x2x8xi32>) -> !cache"


def program(results: int, body: str, before: str = "") -> str:
    types = ", ".join(["!cache"] * results)
    return f"""!cache = tensor<1x64x8xi32>
    {before}
    func.func @main(%x: !cache, %rows: tensor<1x2xi32>, %new: tensor<1x2x8xi32>,
        %flag: i1, %n: index) -> ({types}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      {body} : {types}
    }}"""


def scattered(x: Array) -> Array:
    result = x.copy()
    result[0, ROWS[0]] = NEW[0]
    return result


def copies(manifest: Json) -> int:
    return sum("copy" in step for step in reachable(manifest["program"], []))


def run(folder: Path, text: str, flag: bool = True, rounds: int = 3) -> tuple[list[Array], Json]:
    model, inputs = write_program(
        folder, text, [CACHE, ROWS, NEW, np.array(flag), np.array(rounds)]
    )
    tosac("compile", model, "-o", folder / "bundle")
    manifest = json.loads((folder / "bundle/manifest.json").read_text())
    return run_files(folder / "bundle", inputs, "--device", "sim"), manifest


NEGATE = "%y = tosa.bitwise_not %x : (!cache) -> !cache\n"
LOOP = "%z = scf.for %i = %c0 to %n step %c1 iter_args(%a = %y) -> !cache"
# Each is a body, its results and the copies that it needs.
CASES: dict[str, tuple[str, list[Array], int]] = {
    "an update of what nothing else reads": (
        f"{NEGATE} %z = tosa.scatter %y, %rows, %new : {SCATTER}\n return %z",
        [scattered(~CACHE)],
        0,
    ),
    "an update of what is still read": (
        f"""{NEGATE} %z = tosa.scatter %y, %rows, %new : {SCATTER}
        %w = tosa.sub %z, %y : (!cache, !cache) -> !cache
        return %w""",
        [scattered(~CACHE) - ~CACHE],
        1,
    ),
    "two updates of an argument": (
        f"""%y = tosa.scatter %x, %rows, %new : {SCATTER}
        %other = tosa.reverse %rows {{axis = 1 : i32}} : (tensor<1x2xi32>) -> tensor<1x2xi32>
        %z = tosa.scatter %y, %other, %new : {SCATTER}
        return %z""",
        [scattered(CACHE)[:, [*range(5), 63, *range(6, 63), 5]]],
        1,
    ),
    "a loop that updates and maps": (
        f"""{NEGATE} {LOOP} {{
          %b = tosa.scatter %a, %rows, %new : {SCATTER}
          %c = tosa.add %b, %x : (!cache, !cache) -> !cache
          scf.yield %c : !cache
        }}
        return %z""",
        [scattered(~CACHE + 2 * CACHE) + CACHE],
        0,
    ),
    "a loop that reads its start": (
        f"""{NEGATE} {LOOP} {{
          %b = tosa.add %a, %y : (!cache, !cache) -> !cache
          scf.yield %b : !cache
        }}
        return %z""",
        [4 * ~CACHE],
        1,
    ),
    "a loop that reads its neighbours": (
        f"""{NEGATE} {LOOP} {{
          %b = tosa.reverse %a {{axis = 1 : i32}} : (!cache) -> !cache
          %c = tosa.add %a, %b : (!cache, !cache) -> !cache
          scf.yield %c : !cache
        }}
        return %z""",
        [4 * (~CACHE + ~CACHE[:, ::-1])],
        1,
    ),
    "an update on one side of a branch": (
        f"""{NEGATE} %z = scf.if %flag -> !cache {{
          %b = tosa.scatter %y, %rows, %new : {SCATTER}
          scf.yield %b : !cache
        }} else {{
          scf.yield %y : !cache
        }}
        return %z""",
        [scattered(~CACHE)],
        0,
    ),
}


@on_all
@pytest.mark.parametrize("name", CASES)
def test_only_what_is_still_read_is_copied(name: str, tmp_path: Path) -> None:
    body, expected, needed = CASES[name]
    results, manifest = run(tmp_path, program(len(expected), body))
    np.testing.assert_array_equal(results, expected)
    assert copies(manifest) == needed


@on_all
@pytest.mark.parametrize("start", ["%i, 0", "7, %i"], ids=["rows", "columns"])
def test_a_loop_that_inserts_slices_touches_only_those(
    start: str, target: Target | None, tmp_path: Path
) -> None:
    body = f"""{NEGATE} %part = tensor.extract_slice %new[0, 0, 0] [1, 2, 4] [1, 1, 1]
        : tensor<1x2x8xi32> to tensor<1x2x4xi32>
    {LOOP} {{
      %b = tensor.insert_slice %part into %a[0, {start}] [1, 2, 4] [1, 1, 1]
          : tensor<1x2x4xi32> into !cache
      scf.yield %b : !cache
    }}
    return %z"""
    (result,), manifest = run(tmp_path, program(1, body), rounds=5)
    expected = ~CACHE
    for i in range(5):
        row, column = (i, 0) if start == "%i, 0" else (7, i)
        expected[:, row : row + 2, column : column + 4] = NEW[:, :, :4]
    np.testing.assert_array_equal(result, expected)
    assert copies(manifest) == 0
    if target is None:
        inputs, profile = numbered(tmp_path, "input"), tmp_path / "profile.json"
        run_files(tmp_path / "bundle", inputs, "--device", "sim", "--profile", profile)
        assert json.loads(profile.read_text())["global_bytes_written"] < 1.5 * CACHE.nbytes


VARIABLES = program(
    1,
    f"""%old = tosa.variable_read @cache : !cache
    %seen = tosa.variable_read @total : !cache
    %cache = tosa.scatter %old, %rows, %new : {SCATTER}
    %total = tosa.add %seen, %cache : (!cache, !cache) -> !cache
    tosa.variable_write @cache, %cache : !cache
    tosa.variable_write @total, %total : !cache
    %both = tosa.reverse %total {{axis = 1 : i32}} : (!cache) -> !cache
    return %both""",
    "tosa.variable @cache : !cache\n tosa.variable @total : !cache",
)


# The variable has heads, which the scatter does not see.
RESHAPED = (
    VARIABLES.replace("@cache : !cache", "@cache : !heads")
    .replace("%old = tosa", "%kept = tosa")
    .replace(
        "%seen =",
        """%flat = tosa.const_shape {values = dense<[1, 64, 8]> : tensor<3xindex>} : () -> !shape
        %split = tosa.const_shape {values = dense<[64, 2, 4]> : tensor<3xindex>} : () -> !shape
        %old = tosa.reshape %kept, %flat : (!heads, !shape) -> !cache
        %seen =""",
    )
    .replace(
        "tosa.variable_write @cache, %cache : !cache",
        """%back = tosa.reshape %cache, %split : (!cache, !shape) -> !heads
        tosa.variable_write @cache, %back : !heads""",
    )
)
ALIASES = "!heads = tensor<64x2x4xi32> !shape = !tosa.shape<3>\n"


@pytest.mark.on_source(1, 1, targets=(CUDA,))
@pytest.mark.parametrize("text", [VARIABLES, ALIASES + RESHAPED], ids=["plain", "reshaped"])
def test_variables_change_where_they_are(text: str, target: Target, tmp_path: Path) -> None:
    caller = Caller(write_program(tmp_path, text, [])[0], target, tmp_path)
    calls = [[CACHE, ROWS - it, NEW + it, np.array(True), np.array(0)] for it in range(3)]
    cache, total = np.zeros_like(CACHE), np.zeros_like(CACHE)
    for (result,), (_, rows, new, *_) in zip(caller(*calls), calls, strict=True):
        cache[0, rows[0]] = new[0]
        total += cache
        np.testing.assert_array_equal(result, total[:, ::-1])
    assert (copies(caller.manifest), caller.manifest["workspace_bytes"]) == (0, 0)


@pytest.mark.parametrize(("later", "is_offered"), [("%y", True), ("%x", False)])
def test_the_header_says_which_argument_may_be_given_up(
    later: str, is_offered: bool, tmp_path: Path
) -> None:
    body = f"""%y = tosa.scatter %x, %rows, %new : {SCATTER}
    %z = tosa.add %y, {later} : (!cache, !cache) -> !cache
    return %y, %z"""
    model = write_program(tmp_path, program(2, body), [])[0]
    tosac("compile", model, "--target", "cuda", "-o", tmp_path / "bundle")
    header = (tmp_path / "bundle/model.h").read_text()
    assert ("output0 may be input0 itself" in header) == is_offered


class RandomProgram:
    """Updates, maps, loops and branches on a few tensors, with many ways to need an old value."""

    def __init__(self, seed: int) -> None:
        self.rng, self.count = random.Random(seed), 0

    def name(self) -> str:
        self.count += 1
        return f"%v{self.count}"

    def block(self, known: list[str], length: int, depth: int) -> tuple[list[str], list[str]]:
        """Its lines in MLIR, and in Python. It adds to `known`."""
        text, python = [], []
        for _ in range(length):
            kinds = ["scatter", "scatter", "insert", "add", "reverse", *["for", "if"] * (depth < 2)]
            kind, (a, b), new = self.rng.choice(kinds), self.pick(known), [self.name()]
            if kind == "scatter":
                text.append(f"{new[0]} = tosa.scatter {a}, %rows, %new : {SCATTER}")
                python.append(f"{new[0]} = scattered({a})")
            elif kind == "insert":
                where = "[0, %n, 0] [1, 2, 8] [1, 1, 1] : tensor<1x2x8xi32> into !cache"
                text.append(f"{new[0]} = tensor.insert_slice %new into {a}{where}")
                python.append(f"{new[0]} = {a}.copy(); {new[0]}[:, 3:5] = new")
            elif kind == "add":
                text.append(f"{new[0]} = tosa.add {a}, {b} : (!cache, !cache) -> !cache")
                python.append(f"{new[0]} = {a} + {b}")
            elif kind == "reverse":
                text.append(f"{new[0]} = tosa.reverse {a} {{axis = 1 : i32}} : (!cache) -> !cache")
                python.append(f"{new[0]} = {a}[:, ::-1]")
            elif kind == "for":
                new.append(self.name())
                both, p, q = ", ".join(new), self.name(), self.name()
                head = f"{self.name()} = %c0 to %n step %c1 iter_args({p} = {a}, {q} = {b})"
                inner = self.region([*known, p, q], f"{p}, {q}", depth)
                text += [f"{both} = scf.for {head} -> (!cache, !cache) {{", *inner[0], "}"]
                python += [f"{p}, {q} = {a}, {b}", "for _ in range(3):", *inner[1]]
                python.append(f"{both} = {p}, {q}")
            else:
                new.append(self.name())
                both = ", ".join(new)
                then, other = (self.region([*known], both, depth) for _ in range(2))
                text += [f"{both} = scf.if %flag -> (!cache, !cache) {{", *then[0], "} else {"]
                text += [*other[0], "}"]
                python += ["if flag:", *then[1], "else:", *other[1]]
            known += new
        return text, python

    def pick(self, known: list[str]) -> list[str]:
        return [self.rng.choice(known[-self.rng.choice([1, 2, 3, 99]) :]) for _ in range(2)]

    def region(self, known: list[str], into: str, depth: int) -> tuple[list[str], list[str]]:
        text, python = self.block(known, self.rng.randrange(3), depth + 1)
        yielded = ", ".join(self.pick(known))
        lines = [f"    {line}" for line in [*python, f"{into} = {yielded}"]]
        return [*text, f"scf.yield {yielded} : !cache, !cache"], lines


@pytest.mark.parametrize("seed", range(300 if is_full_run() else 12))
def test_no_old_value_is_lost_in_a_random_program(seed: int, tmp_path: Path) -> None:
    maker, known = RandomProgram(seed), ["%x", "%old"]
    lines, python = maker.block(known, 5, 0)
    (kept, _), results = maker.pick(known), ", ".join(maker.pick(known))
    # The second round of the outer loop sees what the first left in the variable.
    body = f"""%r:2 = scf.for %round = %c0 to %two step %c1 iter_args(%p = %x, %q = %x)
        -> (!cache, !cache) {{
      %old = tosa.variable_read @state : !cache
      {chr(10).join(lines)}
      tosa.variable_write @state, {kept} : !cache
      scf.yield {results} : !cache, !cache
    }}
    return %r#0, %r#1"""
    text = program(2, f"%two = arith.constant 2 : index\n{body}", "tosa.variable @state : !cache")
    flag = seed % 2 == 0
    scope = {
        "scattered": scattered,
        "flag": flag,
        "x": CACHE,
        "new": NEW,
        "old": np.zeros_like(CACHE),
    }
    for _ in range(2):
        exec("\n".join([*python, f"results, old = [{results}], {kept}"]).replace("%", ""), scope)
    np.testing.assert_array_equal(run(tmp_path, text, flag)[0], scope["results"])
