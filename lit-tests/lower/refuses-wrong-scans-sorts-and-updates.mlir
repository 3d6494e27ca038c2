// RUN: split-file %s %t

//--- name.mlir
// RUN: exits 1 tosac %t/name.mlir | FileCheck %t/name.mlir
func.func @main(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  // CHECK: name.mlir:[[@LINE+1]]:8: error: unsupported: the operator 'median' of the domain tosac, which has reduce, scan, sort, update
  %0 = tosa.custom %x {domain_name = "tosac", operator_name = "median", implementation_attrs = "axis=0"} : (tensor<4x8xf32>) -> tensor<4x8xf32>
  return %0 : tensor<4x8xf32>
}

//--- option.mlir
// RUN: exits 1 tosac %t/option.mlir | FileCheck %t/option.mlir
func.func @main(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  // CHECK: option.mlir:[[@LINE+1]]:8: error: invalid: 'tosa.custom': sort has no option 'stable'; it has axis=, descending, k=
  %0 = tosa.custom %x {domain_name = "tosac", operator_name = "sort", implementation_attrs = "axis=0 stable"} : (tensor<4x8xf32>) -> tensor<4x8xf32>
  return %0 : tensor<4x8xf32>
}

//--- axis.mlir
// RUN: exits 1 tosac %t/axis.mlir | FileCheck %t/axis.mlir
func.func @main(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  // CHECK: axis.mlir:[[@LINE+1]]:8: error: invalid: 'tosa.custom': 'axis=' must give an axis of the first operand
  %0 = tosa.custom %x {domain_name = "tosac", operator_name = "scan", implementation_attrs = "axis=2 combiner=add"} : (tensor<4x8xf32>) -> tensor<4x8xf32>
  return %0 : tensor<4x8xf32>
}

//--- k.mlir
// RUN: exits 1 tosac %t/k.mlir | FileCheck %t/k.mlir
func.func @main(%x: tensor<4x8xf32>) -> tensor<5x8xf32> {
  // CHECK: k.mlir:[[@LINE+1]]:8: error: invalid: 'tosa.custom': k is more than the axis has
  %0 = tosa.custom %x {domain_name = "tosac", operator_name = "sort", implementation_attrs = "axis=0 k=5"} : (tensor<4x8xf32>) -> tensor<5x8xf32>
  return %0 : tensor<5x8xf32>
}

//--- result.mlir
// RUN: exits 1 tosac %t/result.mlir | FileCheck %t/result.mlir
func.func @main(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  // CHECK: result.mlir:[[@LINE+1]]:8: error: invalid: 'tosa.custom': the result's type does not follow from the operands
  %0 = tosa.custom %x {domain_name = "tosac", operator_name = "sort", implementation_attrs = "axis=0 k=2"} : (tensor<4x8xf32>) -> tensor<4x8xf32>
  return %0 : tensor<4x8xf32>
}

//--- combiner.mlir
// RUN: exits 1 tosac %t/combiner.mlir | FileCheck %t/combiner.mlir
func.func @main(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  // CHECK: combiner.mlir:[[@LINE+1]]:8: error: invalid: 'tosa.custom': no combiner is called 'sub'
  %0 = tosa.custom %x {domain_name = "tosac", operator_name = "scan", implementation_attrs = "axis=0 combiner=sub"} : (tensor<4x8xf32>) -> tensor<4x8xf32>
  return %0 : tensor<4x8xf32>
}

//--- none.mlir
// RUN: exits 1 tosac %t/none.mlir | FileCheck %t/none.mlir
func.func @main(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  // CHECK: none.mlir:[[@LINE+1]]:8: error: invalid: 'tosa.custom': it needs either 'combiner=' or the attribute tosac.combiner
  %0 = tosa.custom %x {domain_name = "tosac", operator_name = "scan", implementation_attrs = "axis=0"} : (tensor<4x8xf32>) -> tensor<4x8xf32>
  return %0 : tensor<4x8xf32>
}

//--- indices.mlir
// RUN: exits 1 tosac %t/indices.mlir | FileCheck %t/indices.mlir
func.func @main(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  // CHECK: indices.mlir:[[@LINE+1]]:8: error: invalid: 'tosa.custom': its indices must be i32 or i64
  %0 = tosa.custom %x, %x, %x {domain_name = "tosac", operator_name = "update", implementation_attrs = "axis=0"} : (tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>) -> tensor<4x8xf32>
  return %0 : tensor<4x8xf32>
}

//--- missing.mlir
// RUN: exits 1 tosac %t/missing.mlir | FileCheck %t/missing.mlir
func.func @main(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %one = arith.constant dense<1.0> : tensor<f32>
  // CHECK: missing.mlir:[[@LINE+1]]:8: error: invalid: 'tosa.custom': tosac.combiner names no function
  %0 = tosa.custom %x, %one {domain_name = "tosac", operator_name = "scan", implementation_attrs = "axis=0", tosac.combiner = @f} : (tensor<4x8xf32>, tensor<f32>) -> tensor<4x8xf32>
  return %0 : tensor<4x8xf32>
}

//--- identity.mlir
// RUN: exits 1 tosac %t/identity.mlir | FileCheck %t/identity.mlir
func.func private @f(%a: f32, %b: f32) -> f32 {
  return %b : f32
}
func.func @main(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  // CHECK: identity.mlir:[[@LINE+1]]:8: error: invalid: 'tosa.custom': an identity must be a constant of one element
  %0 = tosa.custom %x, %x {domain_name = "tosac", operator_name = "scan", implementation_attrs = "axis=0", tosac.combiner = @f} : (tensor<4x8xf32>, tensor<4x8xf32>) -> tensor<4x8xf32>
  return %0 : tensor<4x8xf32>
}

//--- signature.mlir
// RUN: exits 1 tosac %t/signature.mlir | FileCheck %t/signature.mlir
func.func private @f(%a: f32) -> f32 {
  return %a : f32
}
func.func @main(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %one = arith.constant dense<1.0> : tensor<f32>
  // CHECK: signature.mlir:[[@LINE+1]]:8: error: invalid: 'tosa.custom': its combiner must take one of each value, twice, and give one of each
  %0 = tosa.custom %x, %one {domain_name = "tosac", operator_name = "scan", implementation_attrs = "axis=0", tosac.combiner = @f} : (tensor<4x8xf32>, tensor<f32>) -> tensor<4x8xf32>
  return %0 : tensor<4x8xf32>
}

//--- itself.mlir
// RUN: exits 1 tosac %t/itself.mlir | FileCheck %t/itself.mlir
func.func @main(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %one = arith.constant dense<1.0> : tensor<f32>
  // CHECK: itself.mlir:[[@LINE+1]]:8: error: unsupported: a combiner that is not arithmetic on single elements
  %0 = tosa.custom %x, %one {domain_name = "tosac", operator_name = "scan", implementation_attrs = "axis=0", tosac.combiner = @main} : (tensor<4x8xf32>, tensor<f32>) -> tensor<4x8xf32>
  return %0 : tensor<4x8xf32>
}
