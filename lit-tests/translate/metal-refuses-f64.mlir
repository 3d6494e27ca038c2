// RUN: exits 1 tosac %s --target metal | FileCheck %s
// RUN: tosac %s --target hip | FileCheck %s --check-prefix=HIP
// HIP: double* __restrict__ output

func.func @main(%x: tensor<4xf32>) -> tensor<4xf64> {
  %y = tosa.abs %x : (tensor<4xf32>) -> tensor<4xf32>
  // CHECK: metal-refuses-f64.mlir:[[@LINE+1]]:8: error: unsupported: f64, which metal does not have
  %z = tosa.cast %y : (tensor<4xf32>) -> tensor<4xf64>
  return %z : tensor<4xf64>
}
