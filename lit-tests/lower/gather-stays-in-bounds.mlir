// RUN: tosac opt %s --pass-pipeline tosac-lower-pipeline | FileCheck %s
// CHECK: arith.constant 9 : i32
// CHECK: arith.minui
// CHECK: tensor.extract {{.*}} : tensor<1x10x4xf32>
func.func @main(%table: tensor<1x10x4xf32>, %rows: tensor<1x3xi32>) -> tensor<1x3x4xf32> {
  %0 = tosa.gather %table, %rows : (tensor<1x10x4xf32>, tensor<1x3xi32>) -> tensor<1x3x4xf32>
  return %0 : tensor<1x3x4xf32>
}
