// RUN: tosac %s --target cuda -o %t
// RUN: cat %t/kernels.cu %t/model.h %t/model.cu | FileCheck %s --implicit-check-not='{{^}}#error @'
// CHECK: // The kernels of @half<U+000A>#error @RUN@<U+005C>, compiled
// CHECK: cudaError_t tosac_half_error_RUN_run(
func.func @"half\0A#error @RUN@\\"(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = tosa.abs %x : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
