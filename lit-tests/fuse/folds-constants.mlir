// Each result is computed at compile time, so no kernel is left.
// RUN: split-file %s %t

//--- integers.mlir
// RUN: tosac opt %t/integers.mlir --pass-pipeline tosac-lower-pipeline,tosac-fold-constants | FileCheck %t/integers.mlir --implicit-check-not=linalg.generic
// CHECK-DAG: dense<[10000, -16256, 16384]> : tensor<3xi32>
// CHECK-DAG: dense<[-3, -3, 3]> : tensor<3xi32>
func.func @main() -> (tensor<3xi32>, tensor<3xi32>) {
  %a = "tosa.const"() <{values = dense<[100, 127, -128]> : tensor<3xi8>}> : () -> tensor<3xi8>
  %b = "tosa.const"() <{values = dense<[100, -128, -128]> : tensor<3xi8>}> : () -> tensor<3xi8>
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %product = tosa.mul %a, %b, %shift : (tensor<3xi8>, tensor<3xi8>, tensor<1xi8>) -> tensor<3xi32>
  %n = "tosa.const"() <{values = dense<[-7, 7, -7]> : tensor<3xi32>}> : () -> tensor<3xi32>
  %d = "tosa.const"() <{values = dense<[2, -2, -2]> : tensor<3xi32>}> : () -> tensor<3xi32>
  %quotient = tosa.intdiv %n, %d : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi32>
  return %product, %quotient : tensor<3xi32>, tensor<3xi32>
}

//--- cast-rounds-to-even-and-saturates.mlir
// RUN: tosac %t/cast-rounds-to-even-and-saturates.mlir --emit fused | FileCheck %t/cast-rounds-to-even-and-saturates.mlir --implicit-check-not=linalg.generic
// CHECK: dense<[0, 2, 2, -2, 127, -128]> : tensor<6xi8>
func.func @main() -> tensor<6xi8> {
  %x = "tosa.const"() <{values = dense<[0.5, 1.5, 2.5, -1.5, 300.0, -300.0]> : tensor<6xf32>}> : () -> tensor<6xf32>
  %0 = tosa.cast %x : (tensor<6xf32>) -> tensor<6xi8>
  return %0 : tensor<6xi8>
}

//--- nan-and-infinity.mlir
// RUN: tosac %t/nan-and-infinity.mlir --emit fused | FileCheck %t/nan-and-infinity.mlir --implicit-check-not=linalg.generic
// CHECK-DAG: dense<[0x7F800000, 0xFF800000, 2.500000e-01]> : tensor<3xf32>
// CHECK-DAG: dense<[0x{{[7F]}}FC00000, 0x{{[7F]}}FC00000, 0.000000e+00]> : tensor<3xf32>
func.func @main() -> (tensor<3xf32>, tensor<3xf32>) {
  %x = "tosa.const"() <{values = dense<[0.0, -0.0, 4.0]> : tensor<3xf32>}> : () -> tensor<3xf32>
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %0 = tosa.reciprocal %x : (tensor<3xf32>) -> tensor<3xf32>
  %1 = tosa.mul %0, %zero, %shift : (tensor<3xf32>, tensor<1xf32>, tensor<1xi8>) -> tensor<3xf32>
  return %0, %1 : tensor<3xf32>, tensor<3xf32>
}

//--- layout.mlir
// RUN: tosac %t/layout.mlir --emit fused | FileCheck %t/layout.mlir --implicit-check-not=linalg.generic
// CHECK: dense<{{\[}}[0, 3, 6], [0, 2, 5], [0, 1, 4]]> : tensor<3x3xi32>
func.func @main() -> tensor<3x3xi32> {
  %x = "tosa.const"() <{values = dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>}> : () -> tensor<2x3xi32>
  %zero = "tosa.const"() <{values = dense<0> : tensor<1xi32>}> : () -> tensor<1xi32>
  %padding = tosa.const_shape {values = dense<[0, 0, 1, 0]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %0 = tosa.transpose %x {perms = array<i32: 1, 0>} : (tensor<2x3xi32>) -> tensor<3x2xi32>
  %1 = tosa.reverse %0 {axis = 0 : i32} : (tensor<3x2xi32>) -> tensor<3x2xi32>
  %2 = tosa.pad %1, %padding, %zero : (tensor<3x2xi32>, !tosa.shape<4>, tensor<1xi32>) -> tensor<3x3xi32>
  return %2 : tensor<3x3xi32>
}

//--- reductions.mlir
// RUN: tosac %t/reductions.mlir --emit fused | FileCheck %t/reductions.mlir --implicit-check-not=linalg.generic
// CHECK-DAG: dense<{{\[}}[19], [-6]]> : tensor<2x1xi32>
// CHECK-DAG: dense<[2, 0]> : tensor<2xi32>
func.func @main() -> (tensor<2x1xi32>, tensor<2xi32>) {
  %x = "tosa.const"() <{values = dense<[[1, 9, 9], [-1, -2, -3]]> : tensor<2x3xi32>}> : () -> tensor<2x3xi32>
  %sum = tosa.reduce_sum %x {axis = 1 : i32} : (tensor<2x3xi32>) -> tensor<2x1xi32>
  %first = tosa.argmax %x {axis = 1 : i32} : (tensor<2x3xi32>) -> tensor<2xi32>
  %doubled = tosa.add %first, %first : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
  return %sum, %doubled : tensor<2x1xi32>, tensor<2xi32>
}

//--- rescale.mlir
// x / 4 + 1, with halves rounded up.
// RUN: tosac %t/rescale.mlir --emit fused | FileCheck %t/rescale.mlir --implicit-check-not=linalg.generic
// CHECK: dense<[3, 0, 127, -128]> : tensor<4xi8>
func.func @main() -> tensor<4xi8> {
  %x = "tosa.const"() <{values = dense<[6, -6, 1000, -1000]> : tensor<4xi32>}> : () -> tensor<4xi32>
  %multiplier = "tosa.const"() <{values = dense<1073741824> : tensor<1xi32>}> : () -> tensor<1xi32>
  %shift = "tosa.const"() <{values = dense<32> : tensor<1xi8>}> : () -> tensor<1xi8>
  %x_zero = "tosa.const"() <{values = dense<0> : tensor<1xi32>}> : () -> tensor<1xi32>
  %zero = "tosa.const"() <{values = dense<1> : tensor<1xi8>}> : () -> tensor<1xi8>
  %0 = tosa.rescale %x, %multiplier, %shift, %x_zero, %zero {scale32 = true, rounding_mode = SINGLE_ROUND, per_channel = false, input_unsigned = false, output_unsigned = false}
      : (tensor<4xi32>, tensor<1xi32>, tensor<1xi8>, tensor<1xi32>, tensor<1xi8>) -> tensor<4xi8>
  return %0 : tensor<4xi8>
}

//--- pooling.mlir
// Padding does not count towards a mean.
// RUN: tosac %t/pooling.mlir --emit fused | FileCheck %t/pooling.mlir --implicit-check-not=linalg.generic
// CHECK-DAG: [2.000000e+00], [3.000000e+00], [6.000000e+00]
// CHECK-DAG: [2.000000e+00], [4.000000e+00], [8.000000e+00]
func.func @main() -> (tensor<1x1x3x1xf32>, tensor<1x1x3x1xf32>) {
  %x = "tosa.const"() <{values = dense<[[[[2.0], [4.0], [8.0]]]]> : tensor<1x1x3x1xf32>}> : () -> tensor<1x1x3x1xf32>
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %mean = tosa.avg_pool2d %x, %zero, %zero {acc_type = f32, kernel = array<i64: 1, 2>, stride = array<i64: 1, 1>, pad = array<i64: 0, 0, 1, 0>}
      : (tensor<1x1x3x1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x1x3x1xf32>
  %most = tosa.max_pool2d %x {kernel = array<i64: 1, 2>, stride = array<i64: 1, 1>, pad = array<i64: 0, 0, 1, 0>}
      : (tensor<1x1x3x1xf32>) -> tensor<1x1x3x1xf32>
  return %mean, %most : tensor<1x1x3x1xf32>, tensor<1x1x3x1xf32>
}
