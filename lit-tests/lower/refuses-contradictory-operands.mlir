// RUN: split-file %s %t

//--- rescale.mlir
// RUN: exits 1 tosac %t/rescale.mlir | FileCheck %t/rescale.mlir
func.func @main(%x: tensor<4xui8>, %m: tensor<1xi32>, %s: tensor<1xi8>) -> tensor<4xi8> {
  // CHECK: rescale.mlir:[[@LINE+1]]:8: error: invalid: 'tosa.rescale': an unsigned input needs input_unsigned = true
  %0 = tosa.rescale %x, %m, %s, %s, %s
      {input_unsigned = false, output_unsigned = false, per_channel = false, rounding_mode = SINGLE_ROUND, scale32 = true}
      : (tensor<4xui8>, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<4xi8>
  return %0 : tensor<4xi8>
}

//--- fft.mlir
// RUN: exits 1 tosac %t/fft.mlir | FileCheck %t/fft.mlir
func.func @main(%x: tensor<1x4x6xf32>) -> tensor<1x4x6xf32> {
  // CHECK: fft.mlir:[[@LINE+1]]:10: error: invalid: 'tosa.fft2d'{{.*}} power{{s?}} of two
  %0:2 = tosa.fft2d %x, %x {inverse = false} : (tensor<1x4x6xf32>, tensor<1x4x6xf32>) -> (tensor<1x4x6xf32>, tensor<1x4x6xf32>)
  return %0#0 : tensor<1x4x6xf32>
}

//--- shape.mlir
// RUN: exits 1 tosac %t/shape.mlir | FileCheck %t/shape.mlir
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %zero = tosa.const_shape {values = dense<0> : tensor<1xindex>} : () -> !tosa.shape<1>
  // CHECK: shape.mlir:[[@LINE+1]]:8: error: invalid: 'tosa.mod_shape': its operands must be constants in its range
  %s = tosa.mod_shape %zero, %zero : (!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<1>
  %0 = tosa.reshape %x, %s : (tensor<4xf32>, !tosa.shape<1>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
