"""Random programs, which try the fusion passes and index algebra in combinations nobody chose."""

import pytest

from random_programs import random_program
from tosac_tools.tools import is_full_run

COUNT = 600 if is_full_run() else 120


@pytest.mark.parametrize("seed", range(COUNT))
def test_random_program(seed):
    random_program(seed).check("--arch", "sm_75" if seed % 4 == 3 else "sm_80")
