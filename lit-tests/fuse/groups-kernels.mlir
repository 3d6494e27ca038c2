// RUN: split-file %s %t

//--- generators.mlir
// RUN: tosac opt %t/generators.mlir --pass-pipeline tosac-lower-pipeline,tosac-group-kernels | FileCheck %t/generators.mlir
// CHECK-DAG: func.func private @{{.*}}exp{{.*}}tosac.generator = "map"
// CHECK-DAG: func.func private @{{.*}}reduce_sum{{.*}}tosac.generator = "reduce"
// CHECK-DAG: func.func private @{{.*}}matmul{{.*}}tosac.generator = "contract"
func.func @main(%x: tensor<8xf32>, %y: tensor<4x32xf32>, %a: tensor<1x32x32xf32>) -> (tensor<8xf32>, tensor<4x1xf32>, tensor<1x32x32xf32>) {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %0 = tosa.exp %x : (tensor<8xf32>) -> tensor<8xf32>
  %1 = tosa.reduce_sum %y {axis = 1 : i32} : (tensor<4x32xf32>) -> tensor<4x1xf32>
  %2 = tosa.matmul %a, %a, %zero, %zero
      : (tensor<1x32x32xf32>, tensor<1x32x32xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x32x32xf32>
  return %0, %1, %2 : tensor<8xf32>, tensor<4x1xf32>, tensor<1x32x32xf32>
}

//--- equal-kernels-are-generated-once.mlir
// RUN: tosac %t/equal-kernels-are-generated-once.mlir --emit gpu | FileCheck %t/equal-kernels-are-generated-once.mlir --implicit-check-not=gpu.func --implicit-check-not=gpu.launch_func
// CHECK: gpu.func @[[KERNEL:[^(]+]](
// CHECK-COUNT-3: gpu.launch_func @kernels::@[[KERNEL]] blocks
func.func @main(%x: tensor<1x32x32xf32>, %a: tensor<1x32x32xf32>, %b: tensor<1x32x32xf32>) -> tensor<1x32x32xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %0 = tosa.matmul %x, %a, %zero, %zero
      : (tensor<1x32x32xf32>, tensor<1x32x32xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x32x32xf32>
  %1 = tosa.matmul %0, %b, %zero, %zero
      : (tensor<1x32x32xf32>, tensor<1x32x32xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x32x32xf32>
  %2 = tosa.matmul %1, %a, %zero, %zero
      : (tensor<1x32x32xf32>, tensor<1x32x32xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x32x32xf32>
  return %2 : tensor<1x32x32xf32>
}

//--- different-constants-are-different-kernels.mlir
// RUN: tosac %t/different-constants-are-different-kernels.mlir --emit gpu | FileCheck %t/different-constants-are-different-kernels.mlir
// CHECK-COUNT-2: gpu.func
func.func @main(%x: tensor<8xf32>, %y: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>) {
  %0 = tosa.clamp %x {min_val = 0.0 : f32, max_val = 1.0 : f32} : (tensor<8xf32>) -> tensor<8xf32>
  %1 = tosa.clamp %y {min_val = 0.0 : f32, max_val = 6.0 : f32} : (tensor<8xf32>) -> tensor<8xf32>
  return %0, %1 : tensor<8xf32>, tensor<8xf32>
}
