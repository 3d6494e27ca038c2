// Upstream's passes alone do what they do in mlir-opt.
// RUN: mlir-opt %s --pass-pipeline 'builtin.module(func.func(cse))' | FileCheck %s --check-prefix=CSE
// RUN: tosac opt %s --pass-pipeline 'builtin.module(func.func(cse))' | FileCheck %s --check-prefix=CSE
// CSE: tosa.exp
// CSE-NOT: tosa.exp

// Upstream merges the powers before our lowering, and fuses the rest after it.
// RUN: tosac opt %s --pass-pipeline \
// RUN:   'builtin.module(cse, tosac-tosa-to-linalg, func.func(linalg-fuse-elementwise-ops), cse)' \
// RUN:   | FileCheck %s --implicit-check-not=math.exp
// CHECK: math.exp
// CHECK: arith.addf
// CHECK-NEXT: math.tanh
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = tosa.exp %x : (tensor<4xf32>) -> tensor<4xf32>
  %1 = tosa.exp %x : (tensor<4xf32>) -> tensor<4xf32>
  %2 = tosa.add %0, %1 : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %3 = tosa.tanh %2 : (tensor<4xf32>) -> tensor<4xf32>
  return %3 : tensor<4xf32>
}
