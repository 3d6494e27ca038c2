"""No damage to a program crashes the compiler. scripts/mutate tries more."""

import random

import pytest

from program_forms import EVERY_OPERATION, mlir_22, mlir_24
from tosac_tools.mutations import campaign, compile_capped
from tosac_tools.tools import is_full_run

SMALL = EVERY_OPERATION.read_bytes().split(b"\n\n")[-1]


def test_mutated_programs_are_compiled_or_refused(tmp_path):
    verdicts, failures = campaign(range(200), tmp_path)
    assert not failures, "\n".join(failures)
    # Mutations that never got past the parser would show little.
    assert verdicts["compiled"] >= 20 and verdicts["invalid"] >= 20, verdicts


@pytest.mark.parametrize("form", ["text", "newer", "bytecode"])
def test_a_truncated_program_is_refused(form):
    forms = {"text": bytes, "newer": mlir_24, "bytecode": lambda t: mlir_22(t, "--emit-bytecode")}
    whole = forms[form](SMALL)
    whole = whole if form == "bytecode" else whole.rstrip()
    assert compile_capped(whole).verdict == "compiled"
    lengths = range(len(whole))
    for length in lengths if is_full_run() else random.Random(0).sample(lengths, 15):
        outcome = compile_capped(whole[:length])
        assert outcome.verdict in ("invalid", "unsupported"), (length, outcome.message)
