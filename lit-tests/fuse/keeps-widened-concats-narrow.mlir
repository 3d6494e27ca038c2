// A concat of widened weights holds nothing new, so it is not stored in f32.
// RUN: tosac %s --emit fused | FileCheck %s --implicit-check-not ml_program.global

// CHECK-COUNT-2: arith.constant dense<{{.*}}> : tensor<1x12xf16>
func.func @main(%x: tensor<2x12xf32>) -> tensor<2x12xf32> {
  %a = "tosa.const"() <{values = dense<[[1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12.]]> : tensor<1x12xf16>}> : () -> tensor<1x12xf16>
  %b = "tosa.const"() <{values = dense<[[2., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 13.]]> : tensor<1x12xf16>}> : () -> tensor<1x12xf16>
  %wide_a = tosa.cast %a : (tensor<1x12xf16>) -> tensor<1x12xf32>
  %wide_b = tosa.cast %b : (tensor<1x12xf16>) -> tensor<1x12xf32>
  %both = tosa.concat %wide_a, %wide_b {axis = 0 : i32} : (tensor<1x12xf32>, tensor<1x12xf32>) -> tensor<2x12xf32>
  %0 = tosa.add %x, %both : (tensor<2x12xf32>, tensor<2x12xf32>) -> tensor<2x12xf32>
  return %0 : tensor<2x12xf32>
}
