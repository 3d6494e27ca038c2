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

//--- one-long-row-splits.mlir
// RUN: tosac opt %t/one-long-row-splits.mlir --pass-pipeline tosac-lower-pipeline,tosac-reshape-reductions | FileCheck %t/one-long-row-splits.mlir --implicit-check-not=linalg.generic
// CHECK: %[[PARTS:.+]] = linalg.generic {{.*}}"reduction"]
// CHECK: linalg.generic {{.*}}"reduction"]} ins(%[[PARTS]] :
func.func @main(%x: tensor<4194304xf32>) -> tensor<1xf32> {
  %0 = tosa.reduce_sum %x {axis = 0 : i32} : (tensor<4194304xf32>) -> tensor<1xf32>
  return %0 : tensor<1xf32>
}

//--- many-long-rows-do-not-split.mlir
// RUN: tosac opt %t/many-long-rows-do-not-split.mlir --pass-pipeline tosac-lower-pipeline,tosac-reshape-reductions | FileCheck %t/many-long-rows-do-not-split.mlir --implicit-check-not=linalg.generic
// CHECK: linalg.generic
func.func @main(%x: tensor<4096x131072xf32>) -> tensor<4096x1xf32> {
  %0 = tosa.reduce_sum %x {axis = 1 : i32} : (tensor<4096x131072xf32>) -> tensor<4096x1xf32>
  return %0 : tensor<4096x1xf32>
}
