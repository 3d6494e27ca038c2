"""The CPU time to the first result of a 16-layer Llama under torch.compile, beside `aot_eager`."""

import os
import statistics
import subprocess
import sys
import tempfile

GOALS = {"cold": 1.5, "cached": 0.8}
RUNS = 3


def _seconds(backend: str) -> float:
    """Of this process and its children. The model is narrow, so that sim counts little."""
    import torch
    import transformers

    from .architectures import GROUPED, ids

    config = transformers.LlamaConfig(**{**GROUPED, "num_hidden_layers": 16})
    model, tokens = transformers.LlamaForCausalLM(config).eval(), ids(1, 8)
    options = {"strict": True, "device": "sim"} if backend == "tosac" else None
    start = sum(os.times()[:4])
    with torch.no_grad():
        torch.compile(model, backend=backend, fullgraph=True, options=options)(
            tokens, use_cache=False
        )
    return sum(os.times()[:4]) - start


def is_quick() -> bool:
    def seconds(backend: str, cache: str) -> float:
        command = [sys.executable, "-m", __name__, backend]
        return float(subprocess.check_output(command, env=os.environ | {"TOSAC_CACHE_DIR": cache}))

    runs = []
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory() as cache:
            runs.append([seconds(each, cache) for each in ("aot_eager", "tosac", "tosac")])
    theirs, *ours = map(statistics.median, zip(*runs, strict=True))
    for (name, goal), own in zip(GOALS.items(), ours, strict=True):
        words = f"{own:.1f} s {name}, {own / theirs:.2f} of aot_eager's; the goal is at most {goal}"
        print(f"first call: {'FAILED: ' * (own > goal * theirs)}{words}")
    return all(own <= goal * theirs for goal, own in zip(GOALS.values(), ours, strict=True))


if __name__ == "__main__":
    print(_seconds(sys.argv[1]))
