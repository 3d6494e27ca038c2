// RUN: split-file %s %t

//--- half-sum-accumulates-in-f32.mlir
// RUN: tosac opt %t/half-sum-accumulates-in-f32.mlir --pass-pipeline tosac-lower-pipeline | FileCheck %t/half-sum-accumulates-in-f32.mlir
// CHECK: iterator_types = [{{.*}}"reduction"]
// CHECK: arith.addf {{.*}} : f32
// CHECK: } -> tensor<3x1xf32>
// CHECK: arith.truncf {{.*}} : f32 to f16
func.func @main(%x: tensor<3x8xf16>) -> tensor<3x1xf16> {
  %0 = tosa.reduce_sum %x {axis = 1 : i32} : (tensor<3x8xf16>) -> tensor<3x1xf16>
  return %0 : tensor<3x1xf16>
}

//--- quantized-matmul.mlir
// RUN: tosac opt %t/quantized-matmul.mlir --pass-pipeline tosac-lower-pipeline | FileCheck %t/quantized-matmul.mlir
// CHECK: iterator_types = ["parallel", "parallel", "parallel", "reduction"]
// CHECK-DAG: arith.extsi {{.*}} : i8 to i32
// CHECK-DAG: %[[ZERO:.+]] = arith.constant -3 : i32
// CHECK-DAG: %[[CENTRED:.+]] = arith.subi %{{.+}}, %[[ZERO]]
// CHECK: %[[PRODUCT:.+]] = arith.muli %[[CENTRED]],
// CHECK: arith.addi %{{.+}}, %[[PRODUCT]] : i32
func.func @main(%a: tensor<1x2x3xi8>, %b: tensor<1x3x4xi8>) -> tensor<1x2x4xi32> {
  %a_zero = "tosa.const"() <{values = dense<-3> : tensor<1xi8>}> : () -> tensor<1xi8>
  %b_zero = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %0 = tosa.matmul %a, %b, %a_zero, %b_zero
      : (tensor<1x2x3xi8>, tensor<1x3x4xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x2x4xi32>
  return %0 : tensor<1x2x4xi32>
}

//--- convolution-needs-no-padded-copy.mlir
// RUN: tosac opt %t/convolution-needs-no-padded-copy.mlir --pass-pipeline tosac-lower-pipeline | FileCheck %t/convolution-needs-no-padded-copy.mlir --implicit-check-not=tensor.pad --implicit-check-not=10x10
// CHECK: iterator_types = [{{.*}}"parallel", "reduction", "reduction", "reduction"]
// CHECK: arith.mulf
// CHECK: } -> tensor<1x8x8x4xf32>
func.func @main(%x: tensor<1x8x8x2xf32>, %w: tensor<4x3x3x2xf32>, %bias: tensor<4xf32>) -> tensor<1x8x8x4xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %0 = tosa.conv2d %x, %w, %bias, %zero, %zero {acc_type = f32, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (tensor<1x8x8x2xf32>, tensor<4x3x3x2xf32>, tensor<4xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x8x8x4xf32>
  return %0 : tensor<1x8x8x4xf32>
}
