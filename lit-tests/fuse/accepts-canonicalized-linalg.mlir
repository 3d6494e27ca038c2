// RUN: tosac opt %s --pass-pipeline tosac-import-pipeline,tosac-lower-pipeline,canonicalize | FileCheck %s --check-prefix MOVED
// RUN: tosac opt %s --pass-pipeline tosac-import-pipeline,tosac-lower-pipeline,canonicalize,tosac-fuse-pipeline | FileCheck %s

// MOVED: arith.cmpi slt
// CHECK: tosac.generator = "map"
// CHECK: %[[THREE:.+]] = arith.constant 3 : i32
// CHECK: arith.cmpi sgt, %[[THREE]],
func.func @main(%x: tensor<8xi32>) -> tensor<8xi1> {
  %three = arith.constant dense<3> : tensor<1xi32>
  %0 = tosa.greater %three, %x : (tensor<1xi32>, tensor<8xi32>) -> tensor<8xi1>
  return %0 : tensor<8xi1>
}
