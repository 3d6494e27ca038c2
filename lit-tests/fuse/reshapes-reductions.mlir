// RUN: split-file %s %t

//--- axes-merge.mlir
// RUN: tosac opt %t/axes-merge.mlir --pass-pipeline tosac-lower-pipeline,tosac-reshape-reductions | FileCheck %t/axes-merge.mlir --implicit-check-not=linalg.generic
// CHECK: linalg.generic {{.*}}"reduction", "reduction"]
func.func @main(%x: tensor<2x7x7xf32>) -> tensor<2x1x1xf32> {
  %0 = tosa.reduce_sum %x {axis = 1 : i32} : (tensor<2x7x7xf32>) -> tensor<2x1x7xf32>
  %1 = tosa.reduce_sum %0 {axis = 2 : i32} : (tensor<2x1x7xf32>) -> tensor<2x1x1xf32>
  return %1 : tensor<2x1x1xf32>
}

//--- different-kinds-do-not-merge.mlir
// RUN: tosac opt %t/different-kinds-do-not-merge.mlir --pass-pipeline tosac-lower-pipeline,tosac-reshape-reductions | FileCheck %t/different-kinds-do-not-merge.mlir
// CHECK: arith.maximumf
// CHECK: } -> tensor<2x1x7xf32>
// CHECK: arith.addf
func.func @main(%x: tensor<2x7x7xf32>) -> tensor<2x1x1xf32> {
  %0 = tosa.reduce_max %x {axis = 1 : i32} : (tensor<2x7x7xf32>) -> tensor<2x1x7xf32>
  %1 = tosa.reduce_sum %0 {axis = 2 : i32} : (tensor<2x1x7xf32>) -> tensor<2x1x1xf32>
  return %1 : tensor<2x1x1xf32>
}
