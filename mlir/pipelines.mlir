// The whole way of a program, in order. The compiler runs these lists, and `tosac opt` knows each
// as `tosac-NAME-pipeline`. Passes that start with `tosac-` are ours; `tosac opt --list` says what
// they do. {arch} and {isa} stand for the chosen architecture and its instruction set's version.
//
// Nothing here may fold TOSA operations (`canonicalize`, the inliner's default pipeline, upstream's
// TOSA conversions): MLIR 22's folders give wrong values.
module attributes {
  // Text to one TOSA function: --emit tosa
  tosac.import = [
    "tosac-select-entry",
    "tosac-check-operations",
    "tosac-lift-weights",
    "inline{default-pipeline=}",
    "symbol-dce"
  ],

  // TOSA to linalg and scf on tensors: --emit linalg
  tosac.lower = [
    "tosac-tosa-to-linalg"
  ],

  // A function for each kernel: --emit fused
  tosac.fuse = [
    "tosac-unpack-weights",
    "tosac-fold-constants",
    "tosac-narrow-f64",
    "tosac-check-f64",
    "tosac-simplify",
    "tosac-simplify-loops",
    "tosac-drop-assertions",
    "tosac-find-positions",
    "tosac-find-attention",
    "tosac-run-ahead",
    "tosac-merge-siblings",
    "tosac-prepare-factors",
    "tosac-reshape-reductions",
    "tosac-widen-reductions",
    "tosac-group-gemvs",
    "tosac-inline-producers",
    "tosac-group-kernels"
  ],

  // In its place under --no-fusion
  tosac.separate = [
    "tosac-narrow-f64",
    "tosac-check-f64",
    "tosac-separate-kernels"
  ],

  // A gpu.func for each kernel, and the host function: --emit gpu
  tosac.generate = [
    "tosac-generate-kernels",
    "tosac-plan-memory"
  ],

  // The GPU dialect to PTX text, in a gpu.binary for each kernel
  tosac.ptx = [
    "tosac-place-shared-memory",
    "tosac-fix-lengths",
    "tosac-link-math",
    "tosac-split-kernels",
    "builtin.module(nvvm-attach-target{chip={arch} features=+ptx{isa} O=2})",
    "builtin.module(gpu.module(convert-math-to-llvm, convert-scf-to-cf, convert-nvgpu-to-nvvm))",
    "builtin.module(gpu.module(convert-gpu-to-nvvm{use-bare-ptr-memref-call-conv }))",
    "builtin.module(gpu.module(reconcile-unrealized-casts))",
    "tosac-pass-tensor-maps",
    "builtin.module(gpu-module-to-binary{format=isa})"
  ],

  // The GPU dialect as the SPIR-V writer takes it
  tosac.spirv = [
    "tosac-link-math"
  ]
} {
}
