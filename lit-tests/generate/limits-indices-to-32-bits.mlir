// RUN: exits 1 tosac %s | FileCheck %s
func.func @main(%x: tensor<1x2046001x1x1xf32>) -> tensor<1x2047001x1x1xf32> {
  %scale = tosa.const_shape {values = dense<[2047, 2046, 1, 1]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %none = tosa.const_shape {values = dense<[0, 0]> : tensor<2xindex>} : () -> !tosa.shape<2>
  // CHECK: limits-indices-to-32-bits.mlir:[[@LINE+1]]:8: error: over a limit: an index of this operation does not fit 32 bits
  %0 = tosa.resize %x, %scale, %none, %none {mode = NEAREST_NEIGHBOR}
      : (tensor<1x2046001x1x1xf32>, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x2047001x1x1xf32>
  return %0 : tensor<1x2047001x1x1xf32>
}
