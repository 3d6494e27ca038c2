"""Exports a Hugging Face language model, and prints its text as it comes.

It needs the Python packages tosac, torch and transformers.

    python examples/llm/generate.py HuggingFaceTB/SmolLM2-135M "The capital of France is"
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from decoder import Decoder, Limits
from quantize import FORMATS, quantize
from transformers import AutoModelForCausalLM, AutoTokenizer, TextStreamer

import tosac


def parsed_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("model", help="its name on Hugging Face, or its folder")
    add("prompt")
    add("--quantize", choices=FORMATS)
    add("--dtype", choices=["bfloat16", "float16", "float32"], help="by default the model's own")
    add("--tokens", type=int, default=64, help="the most to generate")
    add("--context", type=int, default=Limits.context, help="the slots of the KV cache")
    add("--temperature", type=float, default=0.0, help="0 takes the likeliest token")
    add("--top-k", type=int, default=Limits.top_k, help="0 samples from all tokens")
    add("--top-p", type=float, default=1.0)
    add("--seed", type=int, default=0)
    add("--device", help="as for `tosac run`")
    add("--save", type=Path, help="a folder for the bundle and the tokenizer")
    flags = parser.parse_args()
    if min(flags.tokens - 1, flags.context - 4, flags.temperature, flags.top_k, flags.top_p) < 0:
        parser.error("it takes one token or more, a context of four, and no negative number")
    return flags


def compiled(flags: argparse.Namespace) -> tosac.Program:
    model = AutoModelForCausalLM.from_pretrained(flags.model, dtype=flags.dtype or "auto").eval()
    if flags.quantize:
        quantize(model, flags.quantize)
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        path = Path(folder, "model.mlir")
        Decoder(model, Limits(flags.context, flags.top_k)).export(path)
        return tosac.compile(path, device=flags.device)


def main() -> None:
    flags = parsed_flags()
    tokenizer = AutoTokenizer.from_pretrained(flags.model)
    prompt = np.array(tokenizer.encode(flags.prompt), np.int64)
    if not 0 < len(prompt) < flags.context:
        sys.exit(f"the prompt has {len(prompt)} tokens, and must have 1 to {flags.context - 1}")
    program = compiled(flags)
    if flags.save:
        program.save(flags.save / "bundle")
        tokenizer.save_pretrained(flags.save)

    sampling = np.float32(flags.temperature), np.float32(flags.top_p), np.int64(flags.seed)
    streamer = TextStreamer(tokenizer, skip_special_tokens=True)
    streamer.put(prompt)
    first, _ = program.entry("prefill")(prompt, np.int64(0), *sampling)
    streamer.put(first)

    def show(_: int, tokens: Any, count: Any) -> None:
        streamer.put(tokens[count - 1 : count])

    start = time.perf_counter()
    _, count = program.entry("generate").run_streaming(
        first, np.int64(flags.tokens - 1), *sampling, watch=(0, 1), on_round=show
    )
    rate = count / (time.perf_counter() - start)
    streamer.end()
    print(f"{count + 1} tokens, {rate:.1f} a second on {program.device}", file=sys.stderr)


if __name__ == "__main__":
    main()
