// As torch-mlir writes it: the variance in f64, and the mean a second time in f32.
// RUN: tosac %s --emit gpu | FileCheck %s --implicit-check-not=gpu.launch_func --implicit-check-not=memref.copy
// CHECK: tosac.schedule = "reduce
// CHECK: gpu.launch_func
func.func @main(%x: tensor<18x512xf32>, %gain: tensor<1x512xf32>, %bias: tensor<1x512xf32>) -> tensor<18x512xf32> {
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %share64 = "tosa.const"() <{values = dense<0.001953125> : tensor<1x1xf64>}> : () -> tensor<1x1xf64>
  %share = "tosa.const"() <{values = dense<0.001953125> : tensor<1x1xf32>}> : () -> tensor<1x1xf32>
  %epsilon = "tosa.const"() <{values = dense<1.0e-5> : tensor<1x1xf32>}> : () -> tensor<1x1xf32>
  %x64 = tosa.cast %x : (tensor<18x512xf32>) -> tensor<18x512xf64>
  %sum64 = tosa.reduce_sum %x64 {axis = 1 : i32} : (tensor<18x512xf64>) -> tensor<18x1xf64>
  %mean64 = tosa.mul %sum64, %share64, %shift : (tensor<18x1xf64>, tensor<1x1xf64>, tensor<1xi8>) -> tensor<18x1xf64>
  %centred64 = tosa.sub %x64, %mean64 : (tensor<18x512xf64>, tensor<18x1xf64>) -> tensor<18x512xf64>
  %squares = tosa.mul %centred64, %centred64, %shift
      : (tensor<18x512xf64>, tensor<18x512xf64>, tensor<1xi8>) -> tensor<18x512xf64>
  %total = tosa.reduce_sum %squares {axis = 1 : i32} : (tensor<18x512xf64>) -> tensor<18x1xf64>
  %variance64 = tosa.mul %total, %share64, %shift
      : (tensor<18x1xf64>, tensor<1x1xf64>, tensor<1xi8>) -> tensor<18x1xf64>
  %variance = tosa.cast %variance64 : (tensor<18x1xf64>) -> tensor<18x1xf32>
  %sum = tosa.reduce_sum %x {axis = 1 : i32} : (tensor<18x512xf32>) -> tensor<18x1xf32>
  %mean = tosa.mul %sum, %share, %shift : (tensor<18x1xf32>, tensor<1x1xf32>, tensor<1xi8>) -> tensor<18x1xf32>
  %safe = tosa.add %variance, %epsilon : (tensor<18x1xf32>, tensor<1x1xf32>) -> tensor<18x1xf32>
  %scale = tosa.rsqrt %safe : (tensor<18x1xf32>) -> tensor<18x1xf32>
  %centred = tosa.sub %x, %mean : (tensor<18x512xf32>, tensor<18x1xf32>) -> tensor<18x512xf32>
  %normal = tosa.mul %centred, %scale, %shift
      : (tensor<18x512xf32>, tensor<18x1xf32>, tensor<1xi8>) -> tensor<18x512xf32>
  %scaled = tosa.mul %normal, %gain, %shift
      : (tensor<18x512xf32>, tensor<1x512xf32>, tensor<1xi8>) -> tensor<18x512xf32>
  %y = tosa.add %scaled, %bias : (tensor<18x512xf32>, tensor<1x512xf32>) -> tensor<18x512xf32>
  return %y : tensor<18x512xf32>
}
