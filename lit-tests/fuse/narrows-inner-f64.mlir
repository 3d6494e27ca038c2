// RUN: split-file %s %t

//--- inner.mlir
// RUN: tosac opt %t/inner.mlir --pass-pipeline tosac-lower-pipeline,tosac-narrow-f64 2> %t/note | FileCheck %t/inner.mlir --implicit-check-not=f64
// RUN: FileCheck %t/inner.mlir --check-prefix=NOTE < %t/note
// RUN: tosac %t/inner.mlir --keep-f64 --emit fused 2>&1 | FileCheck %t/inner.mlir --check-prefix=KEPT --implicit-check-not=note:
// CHECK: arith.addf {{.*}} : f32
// KEPT: arith.addf {{.*}} : f64
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // NOTE: inner.mlir:[[@LINE+1]]:8: note: f64 that reaches no argument or result is computed in f32; --keep-f64 keeps it
  %0 = tosa.cast %x : (tensor<4xf32>) -> tensor<4xf64>
  %1 = tosa.add %0, %0 : (tensor<4xf64>, tensor<4xf64>) -> tensor<4xf64>
  %2 = tosa.cast %1 : (tensor<4xf64>) -> tensor<4xf32>
  return %2 : tensor<4xf32>
}

//--- reaches-a-result.mlir
// RUN: tosac opt %t/reaches-a-result.mlir --pass-pipeline tosac-lower-pipeline,tosac-narrow-f64 2>&1 | FileCheck %t/reaches-a-result.mlir --implicit-check-not=note:
// CHECK: arith.addf {{.*}} : f64
func.func @main(%x: tensor<4xf32>) -> tensor<4xf64> {
  %0 = tosa.cast %x : (tensor<4xf32>) -> tensor<4xf64>
  %1 = tosa.add %0, %0 : (tensor<4xf64>, tensor<4xf64>) -> tensor<4xf64>
  return %1 : tensor<4xf64>
}
