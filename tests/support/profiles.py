"""What `sim` counts of a test program's call."""

import json

from tosac_tools.program import run_files, write_program


def profile(p, folder, *flags):
    model, inputs = write_program(folder, *p.source([value for value, _ in p.results]))
    run_files(model, inputs, "--profile", folder / "profile.json", *flags)
    return json.loads((folder / "profile.json").read_text())
