// RUN: split-file %s %t

//--- wanted-at-one-index.mlir
// RUN: tosac opt %t/wanted-at-one-index.mlir --pass-pipeline tosac-lower-pipeline,tosac-inline-producers | FileCheck %t/wanted-at-one-index.mlir --implicit-check-not=linalg.generic --implicit-check-not=math.exp
// CHECK: linalg.generic
// CHECK: %[[POWER:.+]] = math.exp
// CHECK: %[[TANH:.+]] = math.tanh %[[POWER]]
// CHECK: arith.addf %[[POWER]], %[[TANH]]
func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = tosa.exp %x : (tensor<8xf32>) -> tensor<8xf32>
  %1 = tosa.tanh %0 : (tensor<8xf32>) -> tensor<8xf32>
  %2 = tosa.add %0, %1 : (tensor<8xf32>, tensor<8xf32>) -> tensor<8xf32>
  return %2 : tensor<8xf32>
}

//--- wanted-at-two-indices.mlir
// RUN: tosac opt %t/wanted-at-two-indices.mlir --pass-pipeline tosac-lower-pipeline,tosac-inline-producers | FileCheck %t/wanted-at-two-indices.mlir --implicit-check-not=math.exp
// CHECK: math.exp
// CHECK: linalg.generic
// CHECK: arith.addf
func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = tosa.exp %x : (tensor<8xf32>) -> tensor<8xf32>
  %1 = tosa.reverse %0 {axis = 0 : i32} : (tensor<8xf32>) -> tensor<8xf32>
  %2 = tosa.add %0, %1 : (tensor<8xf32>, tensor<8xf32>) -> tensor<8xf32>
  return %2 : tensor<8xf32>
}

//--- broadcast.mlir
// Inlined, each power would be computed 64 times.
// RUN: tosac opt %t/broadcast.mlir --pass-pipeline tosac-lower-pipeline,tosac-inline-producers | FileCheck %t/broadcast.mlir --implicit-check-not=math.exp
// CHECK: math.exp
// CHECK: } -> tensor<1x8xf32>
func.func @main(%x: tensor<64x8xf32>, %row: tensor<1x8xf32>) -> tensor<64x8xf32> {
  %0 = tosa.exp %row : (tensor<1x8xf32>) -> tensor<1x8xf32>
  %1 = tosa.add %x, %0 : (tensor<64x8xf32>, tensor<1x8xf32>) -> tensor<64x8xf32>
  return %1 : tensor<64x8xf32>
}
