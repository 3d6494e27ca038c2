// As torch-mlir writes it: channels come first, except in the convolution.
// RUN: tosac %s --emit gpu | FileCheck %s --implicit-check-not=gpu.launch_func --implicit-check-not=memref.copy
// CHECK: tosac.schedule = "contract
// CHECK: gpu.launch_func
func.func @main(%x: tensor<1x4x16x16xf32>, %w: tensor<4x3x3x4xf32>) -> tensor<1x4x16x16xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %bias = "tosa.const"() <{values = dense<0.0> : tensor<4xf32>}> : () -> tensor<4xf32>
  %mean = "tosa.const"() <{values = dense<[[[[0.1]], [[0.2]], [[0.3]], [[0.4]]]]> : tensor<1x4x1x1xf32>}> : () -> tensor<1x4x1x1xf32>
  %variance = "tosa.const"() <{values = dense<[[[[1.0]], [[2.0]], [[3.0]], [[4.0]]]]> : tensor<1x4x1x1xf32>}> : () -> tensor<1x4x1x1xf32>
  %offset = "tosa.const"() <{values = dense<[[[[0.5]], [[0.6]], [[0.7]], [[0.8]]]]> : tensor<1x4x1x1xf32>}> : () -> tensor<1x4x1x1xf32>
  %0 = tosa.transpose %x {perms = array<i32: 0, 2, 3, 1>} : (tensor<1x4x16x16xf32>) -> tensor<1x16x16x4xf32>
  %1 = tosa.conv2d %0, %w, %bias, %zero, %zero {acc_type = f32, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (tensor<1x16x16x4xf32>, tensor<4x3x3x4xf32>, tensor<4xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x16x16x4xf32>
  %2 = tosa.transpose %1 {perms = array<i32: 0, 3, 1, 2>} : (tensor<1x16x16x4xf32>) -> tensor<1x4x16x16xf32>
  %centred = tosa.sub %2, %mean : (tensor<1x4x16x16xf32>, tensor<1x4x1x1xf32>) -> tensor<1x4x16x16xf32>
  %scale = tosa.rsqrt %variance : (tensor<1x4x1x1xf32>) -> tensor<1x4x1x1xf32>
  %scaled = tosa.mul %centred, %scale, %shift
      : (tensor<1x4x16x16xf32>, tensor<1x4x1x1xf32>, tensor<1xi8>) -> tensor<1x4x16x16xf32>
  %normal = tosa.add %scaled, %offset : (tensor<1x4x16x16xf32>, tensor<1x4x1x1xf32>) -> tensor<1x4x16x16xf32>
  %residual = tosa.add %normal, %x : (tensor<1x4x16x16xf32>, tensor<1x4x16x16xf32>) -> tensor<1x4x16x16xf32>
  %y = tosa.clamp %residual {min_val = 0.0 : f32, max_val = 3.40282347E+38 : f32}
      : (tensor<1x4x16x16xf32>) -> tensor<1x4x16x16xf32>
  return %y : tensor<1x4x16x16xf32>
}
