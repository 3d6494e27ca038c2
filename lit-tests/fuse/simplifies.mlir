// RUN: split-file %s %t

//--- layout-and-widening-move-into-users.mlir
// RUN: tosac opt %t/layout-and-widening-move-into-users.mlir --pass-pipeline tosac-lower-pipeline,tosac-simplify | FileCheck %t/layout-and-widening-move-into-users.mlir --implicit-check-not=linalg.generic
// CHECK: linalg.generic {{.*}} ins(%{{.+}} : tensor<2x3xf16>)
// CHECK: arith.extf
// CHECK: math.exp
// CHECK: linalg.generic {{.*}} ins(%{{.+}} : tensor<2x3xf16>)
// CHECK: arith.extf
// CHECK: math.log
func.func @main(%x: tensor<2x3xf16>) -> (tensor<3x2xf32>, tensor<3x2xf32>) {
  %0 = tosa.transpose %x {perms = array<i32: 1, 0>} : (tensor<2x3xf16>) -> tensor<3x2xf16>
  %1 = tosa.cast %0 : (tensor<3x2xf16>) -> tensor<3x2xf32>
  %2 = tosa.exp %1 : (tensor<3x2xf32>) -> tensor<3x2xf32>
  %3 = tosa.log %1 : (tensor<3x2xf32>) -> tensor<3x2xf32>
  return %2, %3 : tensor<3x2xf32>, tensor<3x2xf32>
}

//--- equal-operations-merge.mlir
// RUN: tosac opt %t/equal-operations-merge.mlir --pass-pipeline tosac-lower-pipeline,tosac-simplify | FileCheck %t/equal-operations-merge.mlir --implicit-check-not=math.exp
// CHECK: math.exp
// CHECK: arith.addf %[[POWER:.+]], %[[POWER]] :
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = tosa.exp %x : (tensor<4xf32>) -> tensor<4xf32>
  %1 = tosa.exp %x : (tensor<4xf32>) -> tensor<4xf32>
  %2 = tosa.add %0, %1 : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %2 : tensor<4xf32>
}
