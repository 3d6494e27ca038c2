// Constant folding evaluates what lowering wrote. The values are worked out from the TOSA text.
// RUN: split-file %s %t

//--- depthwise.mlir
// RUN: tosac %t/depthwise.mlir --emit fused | FileCheck %t/depthwise.mlir
// CHECK{LITERAL}: dense<[[[[121, 410], [132, 520]]]]>
func.func @main() -> tensor<1x1x2x2xi32> {
  %x = "tosa.const"() <{values = dense<[[[[1, 10], [2, 20], [3, 30]]]]> : tensor<1x1x3x2xi8>}> : () -> tensor<1x1x3x2xi8>
  %w = "tosa.const"() <{values = dense<[[[[1], [1]], [[10], [10]]]]> : tensor<1x2x2x1xi8>}> : () -> tensor<1x2x2x1xi8>
  %bias = "tosa.const"() <{values = dense<[100, 200]> : tensor<2xi32>}> : () -> tensor<2xi32>
  %zero = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %0 = tosa.depthwise_conv2d %x, %w, %bias, %zero, %zero {acc_type = i32, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (tensor<1x1x3x2xi8>, tensor<1x2x2x1xi8>, tensor<2xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x1x2x2xi32>
  return %0 : tensor<1x1x2x2xi32>
}

//--- transposed.mlir
// RUN: tosac %t/transposed.mlir --emit fused | FileCheck %t/transposed.mlir
// CHECK{LITERAL}: dense<[[[[1], [10], [102], [20], [200]]]]>
func.func @main() -> tensor<1x1x5x1xi32> {
  %x = "tosa.const"() <{values = dense<[[[[1], [2]]]]> : tensor<1x1x2x1xi8>}> : () -> tensor<1x1x2x1xi8>
  %w = "tosa.const"() <{values = dense<[[[[1], [10], [100]]]]> : tensor<1x1x3x1xi8>}> : () -> tensor<1x1x3x1xi8>
  %bias = "tosa.const"() <{values = dense<0> : tensor<1xi32>}> : () -> tensor<1xi32>
  %zero = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %0 = tosa.transpose_conv2d %x, %w, %bias, %zero, %zero {acc_type = i32, out_pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 2>}
      : (tensor<1x1x2x1xi8>, tensor<1x1x3x1xi8>, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x1x5x1xi32>
  return %0 : tensor<1x1x5x1xi32>
}

//--- padding-is-the-zero-point.mlir
// RUN: tosac %t/padding-is-the-zero-point.mlir --emit fused | FileCheck %t/padding-is-the-zero-point.mlir
// CHECK{LITERAL}: dense<[[[[[10]]], [[[21]]]]]>
func.func @main() -> tensor<1x2x1x1x1xi32> {
  %x = "tosa.const"() <{values = dense<[[[[[6]]], [[[7]]]]]> : tensor<1x2x1x1x1xi8>}> : () -> tensor<1x2x1x1x1xi8>
  %w = "tosa.const"() <{values = dense<[[[[[1]]], [[[10]]]]]> : tensor<1x2x1x1x1xi8>}> : () -> tensor<1x2x1x1x1xi8>
  %bias = "tosa.const"() <{values = dense<0> : tensor<1xi32>}> : () -> tensor<1xi32>
  %x_zero = "tosa.const"() <{values = dense<5> : tensor<1xi8>}> : () -> tensor<1xi8>
  %w_zero = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %0 = tosa.conv3d %x, %w, %bias, %x_zero, %w_zero {acc_type = i32, pad = array<i64: 1, 0, 0, 0, 0, 0>, stride = array<i64: 1, 1, 1>, dilation = array<i64: 1, 1, 1>}
      : (tensor<1x2x1x1x1xi8>, tensor<1x2x1x1x1xi8>, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x2x1x1x1xi32>
  return %0 : tensor<1x2x1x1x1xi32>
}

//--- bilinear-resize.mlir
// Half-pixel centres, so the offset is negative. Integer results are scaled by 4.
// RUN: tosac %t/bilinear-resize.mlir --emit fused | FileCheck %t/bilinear-resize.mlir
// CHECK{LITERAL}: dense<[[[[40], [50], [70], [80]]]]>
func.func @main() -> tensor<1x1x4x1xi32> {
  %x = "tosa.const"() <{values = dense<[[[[10], [20]]]]> : tensor<1x1x2x1xi8>}> : () -> tensor<1x1x2x1xi8>
  %scale = tosa.const_shape {values = dense<[1, 1, 4, 2]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %offset = tosa.const_shape {values = dense<[0, -1]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %border = tosa.const_shape {values = dense<[0, 1]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %0 = tosa.resize %x, %scale, %offset, %border {mode = BILINEAR}
      : (tensor<1x1x2x1xi8>, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x1x4x1xi32>
  return %0 : tensor<1x1x4x1xi32>
}
