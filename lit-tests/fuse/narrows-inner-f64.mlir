// RUN: split-file %s %t

//--- variance.mlir
// RUN: tosac opt %t/variance.mlir --pass-pipeline tosac-lower-pipeline,tosac-narrow-f64 2> %t/note | FileCheck %t/variance.mlir --implicit-check-not=f64
// RUN: FileCheck %t/variance.mlir --check-prefix=NOTE < %t/note
// RUN: tosac %t/variance.mlir --keep-f64 --emit fused 2>&1 | FileCheck %t/variance.mlir --check-prefix=KEPT --implicit-check-not=note:
// CHECK: arith.subf {{.*}} : f32
// KEPT: arith.subf {{.*}} : f64
func.func @main(%x: tensor<2xf32>) -> tensor<1xf32> {
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %half = "tosa.const"() <{values = dense<0.5> : tensor<1xf64>}> : () -> tensor<1xf64>
  %w = tosa.cast %x : (tensor<2xf32>) -> tensor<2xf64>
  %sum = tosa.reduce_sum %w {axis = 0 : i32} : (tensor<2xf64>) -> tensor<1xf64>
  %mean = tosa.mul %sum, %half, %shift : (tensor<1xf64>, tensor<1xf64>, tensor<1xi8>) -> tensor<1xf64>
  %off = tosa.sub %w, %mean : (tensor<2xf64>, tensor<1xf64>) -> tensor<2xf64>
  %square = tosa.mul %off, %off, %shift : (tensor<2xf64>, tensor<2xf64>, tensor<1xi8>) -> tensor<2xf64>
  %total = tosa.reduce_sum %square {axis = 0 : i32} : (tensor<2xf64>) -> tensor<1xf64>
  // NOTE: variance.mlir:[[@LINE+1]]:15: note: a variance in f64{{.*}} is computed in f32; --keep-f64 keeps it
  %variance = tosa.mul %total, %half, %shift : (tensor<1xf64>, tensor<1xf64>, tensor<1xi8>) -> tensor<1xf64>
  %y = tosa.cast %variance : (tensor<1xf64>) -> tensor<1xf32>
  return %y : tensor<1xf32>
}

//--- reaches-a-result.mlir
// RUN: tosac opt %t/reaches-a-result.mlir --pass-pipeline tosac-lower-pipeline,tosac-narrow-f64 2>&1 | FileCheck %t/reaches-a-result.mlir --implicit-check-not=note:
// CHECK: arith.addf {{.*}} : f64
func.func @main(%x: tensor<4xf32>) -> tensor<4xf64> {
  %0 = tosa.cast %x : (tensor<4xf32>) -> tensor<4xf64>
  %1 = tosa.add %0, %0 : (tensor<4xf64>, tensor<4xf64>) -> tensor<4xf64>
  return %1 : tensor<4xf64>
}
