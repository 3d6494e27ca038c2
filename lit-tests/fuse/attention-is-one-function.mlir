// RUN: tosac %s --emit fused | FileCheck %s --implicit-check-not=tosac.generator
// RUN: tosac %s --emit gpu | mlir-opt | FileCheck %s --check-prefix=GPU
// CHECK: func.func private @attention_0({{.*}}) -> tensor<2x64x16xf32> {{.*}}tosac.generator = "attention"
// GPU: gpu.func @attention_0
// GPU: math.exp2
func.func @main(%q: tensor<2x64x16xf32>, %k: tensor<2x16x80xf32>, %v: tensor<2x80x16xf32>) -> tensor<2x64x16xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %scores = tosa.matmul %q, %k, %zero, %zero : (tensor<2x64x16xf32>, tensor<2x16x80xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<2x64x80xf32>
  %most = tosa.reduce_max %scores {axis = 2 : i32} : (tensor<2x64x80xf32>) -> tensor<2x64x1xf32>
  %below = tosa.sub %scores, %most : (tensor<2x64x80xf32>, tensor<2x64x1xf32>) -> tensor<2x64x80xf32>
  %powers = tosa.exp %below : (tensor<2x64x80xf32>) -> tensor<2x64x80xf32>
  %total = tosa.reduce_sum %powers {axis = 2 : i32} : (tensor<2x64x80xf32>) -> tensor<2x64x1xf32>
  %share = tosa.reciprocal %total : (tensor<2x64x1xf32>) -> tensor<2x64x1xf32>
  %weights = tosa.mul %powers, %share, %shift : (tensor<2x64x80xf32>, tensor<2x64x1xf32>, tensor<1xi8>) -> tensor<2x64x80xf32>
  %result = tosa.matmul %weights, %v, %zero, %zero : (tensor<2x64x80xf32>, tensor<2x80x16xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<2x64x16xf32>
  return %result : tensor<2x64x16xf32>
}
