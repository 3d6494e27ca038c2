// x * 0 is NaN where x is NaN or infinite, so it is no constant.
// RUN: tosac %s --emit fused | FileCheck %s
// RUN: tosac %s | FileCheck %s --check-prefix=PTX
// CHECK: arith.mulf
// PTX: ld.global
// PTX: mul{{.*}}.f32 {{.*}}0f00000000
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<4xf32>}> : () -> tensor<4xf32>
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %0 = tosa.mul %x, %zero, %shift : (tensor<4xf32>, tensor<4xf32>, tensor<1xi8>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
