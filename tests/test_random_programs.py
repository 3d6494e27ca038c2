"""Random programs, which try the fusion passes and index algebra in combinations nobody chose."""

import os

import pytest

from random_programs import random_program

COUNT = 3000 if os.environ.get("TOSAC_FULL") == "1" else 120


@pytest.mark.parametrize("seed", range(COUNT))
def test_random_program(seed):
    random_program(seed).check("--arch", "sm_75" if seed % 4 == 3 else "sm_80")
