// RUN: split-file %s %t

//--- intermediates-are-allocated.mlir
// Arguments are the inputs and then the outputs, as bytes.
// RUN: tosac opt %t/intermediates-are-allocated.mlir --pass-pipeline tosac-lower-pipeline,tosac-fuse-pipeline,tosac-generate-kernels | FileCheck %t/intermediates-are-allocated.mlir
// CHECK: module attributes {gpu.container_module}
// CHECK: gpu.module @kernels
// CHECK: func.func @main(%{{.+}}: memref<4096xi8>, %[[OUTPUT:.+]]: memref<4096xi8>)
// CHECK-SAME: tosac.signature = (tensor<1x32x32xf32>) -> tensor<1x32x32xf32>
// CHECK: memref.alloc() : memref<4096xi8>
// CHECK: gpu.launch_func
// CHECK: %[[RESULT:.+]] = memref.view %[[OUTPUT]][
// CHECK: gpu.launch_func {{.*}}%[[RESULT]] :
func.func @main(%x: tensor<1x32x32xf32>) -> tensor<1x32x32xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %0 = tosa.matmul %x, %x, %zero, %zero
      : (tensor<1x32x32xf32>, tensor<1x32x32xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x32x32xf32>
  %1 = tosa.matmul %0, %x, %zero, %zero
      : (tensor<1x32x32xf32>, tensor<1x32x32xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x32x32xf32>
  return %1 : tensor<1x32x32xf32>
}

//--- returned-argument-is-copied.mlir
// RUN: tosac %t/returned-argument-is-copied.mlir --emit gpu | FileCheck %t/returned-argument-is-copied.mlir --implicit-check-not=gpu.func
// RUN: tosac %t/returned-argument-is-copied.mlir 2>&1 | FileCheck %t/returned-argument-is-copied.mlir --check-prefix=NOTE --implicit-check-not=.entry
// CHECK: func.func @main(%[[INPUT:[^:]+]]: memref<16xi8>, %[[OUTPUT:[^:]+]]: memref<16xi8>,
// CHECK: memref.copy %[[INPUT]], %[[OUTPUT]]
// NOTE: note: the program needs no kernel
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}

//--- entry-named-like-the-container.mlir
// RUN: tosac %t/entry-named-like-the-container.mlir --emit gpu | mlir-opt | FileCheck %t/entry-named-like-the-container.mlir
// CHECK: func.func @kernels
// CHECK: gpu.launch_func
func.func @kernels(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = tosa.abs %x : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
