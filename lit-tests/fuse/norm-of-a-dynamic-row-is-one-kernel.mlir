// The row may be one element and the gain longer, which would keep the sum and its use apart.
// RUN: tosac %s --emit fused | FileCheck %s --implicit-check-not=tosac.generator

// CHECK: tosac.generator = "reduce"
func.func @main(%x: tensor<8x?xf32>, %gain: tensor<1x?xf32>) -> tensor<8x?xf32> {
  %shift = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %sum = tosa.reduce_sum %x {axis = 1 : i32} : (tensor<8x?xf32>) -> tensor<8x1xf32>
  %unit = tosa.sub %x, %sum : (tensor<8x?xf32>, tensor<8x1xf32>) -> tensor<8x?xf32>
  %y = tosa.mul %unit, %gain, %shift : (tensor<8x?xf32>, tensor<1x?xf32>, tensor<1xi8>) -> tensor<8x?xf32>
  return %y : tensor<8x?xf32>
}
