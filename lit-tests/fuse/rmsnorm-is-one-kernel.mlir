// RUN: tosac %s --emit gpu | FileCheck %s --implicit-check-not=gpu.launch_func --implicit-check-not=memref.copy
// CHECK: tosac.schedule = "reduce
// CHECK: gpu.launch_func
func.func @main(%x: tensor<18x512xf32>, %gain: tensor<1x512xf32>) -> tensor<18x512xf32> {
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %share = "tosa.const"() <{values = dense<0.001953125> : tensor<1x1xf32>}> : () -> tensor<1x1xf32>
  %epsilon = "tosa.const"() <{values = dense<1.0e-6> : tensor<1x1xf32>}> : () -> tensor<1x1xf32>
  %squares = tosa.mul %x, %x, %shift : (tensor<18x512xf32>, tensor<18x512xf32>, tensor<1xi8>) -> tensor<18x512xf32>
  %sum = tosa.reduce_sum %squares {axis = 1 : i32} : (tensor<18x512xf32>) -> tensor<18x1xf32>
  %mean = tosa.mul %sum, %share, %shift : (tensor<18x1xf32>, tensor<1x1xf32>, tensor<1xi8>) -> tensor<18x1xf32>
  %safe = tosa.add %mean, %epsilon : (tensor<18x1xf32>, tensor<1x1xf32>) -> tensor<18x1xf32>
  %scale = tosa.rsqrt %safe : (tensor<18x1xf32>) -> tensor<18x1xf32>
  %normal = tosa.mul %x, %scale, %shift : (tensor<18x512xf32>, tensor<18x1xf32>, tensor<1xi8>) -> tensor<18x512xf32>
  %y = tosa.mul %normal, %gain, %shift : (tensor<18x512xf32>, tensor<1x512xf32>, tensor<1xi8>) -> tensor<18x512xf32>
  return %y : tensor<18x512xf32>
}
