"""Builds the host function of CUDA bundles with nvcc, and runs it with no part of tosac."""

import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from string import Template

import numpy as np

from ..cases import Case
from ..program import Word
from . import probes, toolkit
from .instructions import manifest_of
from .pieces import CheckError, Piece
from .report import Outcome
from .results import compare, expected
from .visit import NEEDS_GPU, Subject, Visit

# A dynamic size, a loop, and three element types. None has bf16, whose .npy files are wider.
CASES = ("mlp_dynamic_batch", "tfl_while_rnn", "gpt_block_f16", "tfl_int8_cnn")

CALLER = Template("""// Takes the weights, and a file of the right size for each tensor.
#include <stdio.h>
#include <stdlib.h>

#include <vector>

#include "model.h"

static void check(cudaError_t error, const char* what) {
  if (error == cudaSuccess) return;
  fprintf(stderr, "%s: %s\\n", what, cudaGetErrorString(error));
  exit(1);
}

int main(int count, char** arguments) {
  ${model}_model* model;
  cudaStream_t stream;
  check(${model}_load(arguments[1], &model), "loading");
  check(cudaStreamCreate(&stream), "making a stream");
  std::vector<std::vector<char>> contents(count - 2);
  std::vector<void*> tensors(count - 2);
  for (size_t i = 0; i < tensors.size(); ++i) {
    FILE* file = fopen(arguments[2 + i], "rb");
    if (!file) return 2;
    for (int byte; (byte = getc(file)) != EOF;) contents[i].push_back(byte);
    fclose(file);
    check(cudaMalloc(&tensors[i], contents[i].size()), "allocating");
  }
  // The second call finds what the first left in the workspace.
  for (int call = 0; call < 2; ++call) {
    for (size_t i = 0; i < tensors.size(); ++i) {
      check(cudaMemcpyAsync(tensors[i], contents[i].data(), contents[i].size(),
                            cudaMemcpyHostToDevice, stream), "uploading");
    }
    check(${model}_run(model, ${arguments}, stream), "calling");
    check(cudaStreamSynchronize(stream), "waiting");
  }
  for (size_t i = ${inputs}; i < tensors.size(); ++i) {
    check(cudaMemcpy(contents[i].data(), tensors[i], contents[i].size(), cudaMemcpyDeviceToHost),
          "downloading");
    fwrite(contents[i].data(), 1, contents[i].size(), stdout);
  }
  for (void* tensor : tensors) check(cudaFree(tensor), "freeing");
  ${model}_free(model);
}
""")


def output_of(*command: Word) -> bytes:
    done = subprocess.run(command, capture_output=True)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()[:3000]
        raise CheckError(f"{Path(command[0]).name}: exit {done.returncode}: {said}")
    return done.stdout


def write_caller(case: Case, bundle: Path, file: Path) -> None:
    manifest, inputs = manifest_of(bundle), [np.load(path) for path in case.inputs]
    arguments = [f"tensors[{i}]" for i in range(len(inputs) + len(manifest["outputs"]))]
    arguments += [
        str(inputs[number].shape[axis])
        for number, ty in enumerate(manifest["inputs"])
        for axis, size in enumerate(ty["shape"])
        if size == f"arg{number}[{axis}]"
    ]
    model = f"tosac_{manifest['entry']}"
    file.write_text(
        CALLER.substitute(model=model, arguments=", ".join(arguments), inputs=len(inputs))
    )


def build_caller(nvcc: Path, case: Case, bundle: Path, program: Path) -> Sequence[Outcome]:
    write_caller(case, bundle, caller := program.with_suffix(".cpp"))
    flags: list[Word] = ["-std=c++17", f"-arch={manifest_of(bundle)['arch']}", "-I", bundle]
    # The nvcc of Python's packages looks only in lib64.
    flags += ["-L", nvcc.parents[1] / "lib"]
    output_of(nvcc, *flags, caller, bundle / "model.cu", "-o", program)
    return ()


def call(subject: Subject, bundle: Path, program: Path) -> Iterator[Outcome]:
    case, files = subject.case, []
    want = expected(case)
    # A float that is never written stays NaN.
    contents = [np.load(path).tobytes() for path in case.inputs]
    for number, data in enumerate([*contents, *(b"\xff" * each.nbytes for each in want)]):
        files.append(program.with_suffix(f".{number}"))
        files[-1].write_bytes(data)
    data, got = output_of(program, bundle / "weights.safetensors", *files), []
    for each in want:
        got.append(np.frombuffer(data[: each.nbytes], each.dtype).reshape(each.shape))
        data = data[each.nbytes :]
    compare(got, want, case.tolerance)
    yield Outcome(subject.name, "passed")


def host_function(visit: Visit) -> list[Piece]:
    if not (nvcc := toolkit.find("nvcc")):
        return visit.lacks("host", "nvcc is not installed")
    subjects = [each for each in visit.cases if each.name in CASES]
    subjects.append(next(probes.for_any_gpu()).subject(visit, "host"))
    subjects = [each for each in subjects if visit.wants(each.name)]
    pieces = []
    for subject in subjects[: 1 if visit.options.small else None]:
        build = visit.build("host", replace(subject, flags=("--target", "cuda")))
        program = visit.new_path("caller")
        work = partial(build_caller, nvcc, subject.case, build.bundle, program)
        built = Piece("host", subject.name, work, "unused", 120, [build.piece])
        if visit.options.rehearsal:
            outcome = Outcome(subject.name, "skipped", f"nvcc built it, but {NEEDS_GPU}")
            pieces.append(Piece("host", subject.name, partial(list, [outcome]), needs=[built]))
        else:
            run = partial(call, subject, build.bundle, program)
            pieces.append(Piece("host", subject.name, run, needs=[built]))
    return pieces
