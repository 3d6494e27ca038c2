// RUN: tosac %s --emit gpu | FileCheck %s --implicit-check-not=gpu.launch_func --implicit-check-not=memref.copy
// CHECK: tosac.schedule = "reduce
// CHECK: gpu.launch_func
func.func @main(%x: tensor<64x1000xf32>) -> tensor<64x1000xf32> {
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %most = tosa.reduce_max %x {axis = 1 : i32} : (tensor<64x1000xf32>) -> tensor<64x1xf32>
  %moved = tosa.sub %x, %most : (tensor<64x1000xf32>, tensor<64x1xf32>) -> tensor<64x1000xf32>
  %power = tosa.exp %moved : (tensor<64x1000xf32>) -> tensor<64x1000xf32>
  %sum = tosa.reduce_sum %power {axis = 1 : i32} : (tensor<64x1000xf32>) -> tensor<64x1xf32>
  %scale = tosa.reciprocal %sum : (tensor<64x1xf32>) -> tensor<64x1xf32>
  %y = tosa.mul %power, %scale, %shift : (tensor<64x1000xf32>, tensor<64x1xf32>, tensor<1xi8>) -> tensor<64x1000xf32>
  return %y : tensor<64x1000xf32>
}
