// RUN: split-file %s %t

//--- f32.mlir
// RUN: tosac %t/f32.mlir | FileCheck %t/f32.mlir --implicit-check-not=__nv_ --implicit-check-not=.func --implicit-check-not=call
// CHECK: .entry
func.func @main(%x: tensor<3xf32>) -> tensor<3xi32> {
  %0 = tosa.pow %x, %x : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  %1 = tosa.exp %0 : (tensor<3xf32>) -> tensor<3xf32>
  %2 = tosa.log %1 : (tensor<3xf32>) -> tensor<3xf32>
  %3 = tosa.tanh %2 : (tensor<3xf32>) -> tensor<3xf32>
  %4 = tosa.erf %3 : (tensor<3xf32>) -> tensor<3xf32>
  %5 = tosa.sin %4 : (tensor<3xf32>) -> tensor<3xf32>
  %6 = tosa.cos %5 : (tensor<3xf32>) -> tensor<3xf32>
  %7 = tosa.sigmoid %6 : (tensor<3xf32>) -> tensor<3xf32>
  %8 = tosa.rsqrt %7 : (tensor<3xf32>) -> tensor<3xf32>
  %9 = tosa.floor %8 : (tensor<3xf32>) -> tensor<3xf32>
  %10 = tosa.ceil %9 : (tensor<3xf32>) -> tensor<3xf32>
  %11 = tosa.abs %10 : (tensor<3xf32>) -> tensor<3xf32>
  %12 = tosa.maximum %11, %x {nan_mode = IGNORE} : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  %13 = tosa.cast %12 : (tensor<3xf32>) -> tensor<3xi32>
  return %13 : tensor<3xi32>
}

//--- f64.mlir
// RUN: tosac %t/f64.mlir | FileCheck %t/f64.mlir --implicit-check-not=__nv_ --implicit-check-not=.func --implicit-check-not=call
// CHECK: .entry
func.func @main(%x: tensor<3xf64>) -> tensor<3xi32> {
  %0 = tosa.pow %x, %x : (tensor<3xf64>, tensor<3xf64>) -> tensor<3xf64>
  %1 = tosa.exp %0 : (tensor<3xf64>) -> tensor<3xf64>
  %2 = tosa.log %1 : (tensor<3xf64>) -> tensor<3xf64>
  %3 = tosa.tanh %2 : (tensor<3xf64>) -> tensor<3xf64>
  %4 = tosa.erf %3 : (tensor<3xf64>) -> tensor<3xf64>
  %5 = tosa.sin %4 : (tensor<3xf64>) -> tensor<3xf64>
  %6 = tosa.cos %5 : (tensor<3xf64>) -> tensor<3xf64>
  %7 = tosa.sigmoid %6 : (tensor<3xf64>) -> tensor<3xf64>
  %8 = tosa.rsqrt %7 : (tensor<3xf64>) -> tensor<3xf64>
  %9 = tosa.floor %8 : (tensor<3xf64>) -> tensor<3xf64>
  %10 = tosa.ceil %9 : (tensor<3xf64>) -> tensor<3xf64>
  %11 = tosa.abs %10 : (tensor<3xf64>) -> tensor<3xf64>
  %12 = tosa.maximum %11, %x {nan_mode = IGNORE} : (tensor<3xf64>, tensor<3xf64>) -> tensor<3xf64>
  %13 = tosa.cast %12 : (tensor<3xf64>) -> tensor<3xi32>
  return %13 : tensor<3xi32>
}
