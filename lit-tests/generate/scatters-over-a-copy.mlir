// RUN: tosac %s --emit fused | FileCheck %s --check-prefix FUSED
// RUN: tosac %s --emit gpu | mlir-opt | FileCheck %s

// FUSED: tosac.generator = "update"
// FUSED: tosac.operation = {axis = 1 : i64, name = "update", unique}

// CHECK: tosac.schedule = "update, 4 wide"
// CHECK: func.func @main(%[[VALUES:[^:]+]]: memref<2048xi8>, {{.*}}, %[[RESULT:[^:]+]]: memref<2048xi8>, %{{[^:]+}}: memref<0xi8>)
// CHECK: memref.copy %[[VALUES]], %[[RESULT]]
// CHECK: gpu.launch_func
// CHECK-NOT: gpu.launch_func
func.func @main(%values: tensor<1x64x8xf32>, %at: tensor<1x3xi32>, %new: tensor<1x3x8xf32>) -> tensor<1x64x8xf32> {
  %0 = tosa.scatter %values, %at, %new : (tensor<1x64x8xf32>, tensor<1x3xi32>, tensor<1x3x8xf32>) -> tensor<1x64x8xf32>
  return %0 : tensor<1x64x8xf32>
}
