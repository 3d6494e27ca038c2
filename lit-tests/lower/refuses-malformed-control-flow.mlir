// Casts to dynamic shapes get the first two past MLIR's verifier.
// RUN: split-file %s %t

//--- condition.mlir
// RUN: exits 1 tosac %t/condition.mlir | FileCheck %t/condition.mlir
func.func @main(%c: tensor<2xi1>, %x: tensor<4xf32>) -> tensor<4xf32> {
  %any = tensor.cast %c : tensor<2xi1> to tensor<?xi1>
  // CHECK: condition.mlir:[[@LINE+1]]:8: error: invalid: 'tosa.cond_if': the condition must be one i1
  %0 = tosa.cond_if %any : tensor<?xi1> -> tensor<4xf32> {
    tosa.yield %x : tensor<4xf32>
  } else {
    tosa.yield %x : tensor<4xf32>
  }
  return %0 : tensor<4xf32>
}

//--- yield.mlir
// RUN: exits 1 tosac %t/yield.mlir | FileCheck %t/yield.mlir
func.func @main(%c: tensor<i1>, %x: tensor<4xf32>, %y: tensor<5xf32>) -> tensor<4xf32> {
  %any = tensor.cast %y : tensor<5xf32> to tensor<?xf32>
  // CHECK: yield.mlir:[[@LINE+1]]:8: error: invalid: 'tosa.cond_if': its regions must yield the types of its results
  %0 = tosa.cond_if %c : tensor<i1> -> tensor<4xf32> {
    tosa.yield %x : tensor<4xf32>
  } else {
    tosa.yield %any : tensor<?xf32>
  }
  return %0 : tensor<4xf32>
}

//--- regions.mlir
// RUN: exits 1 tosac %t/regions.mlir | FileCheck %t/regions.mlir
func.func @main(%c: tensor<i1>) -> tensor<i1> {
  // CHECK: regions.mlir:[[@LINE+1]]:3: error: invalid: 'tosa.cond_if' op region #1
  "tosa.cond_if"(%c) ({
    "tosa.yield"() : () -> ()
  }, {
  }) : (tensor<i1>) -> ()
  return %c : tensor<i1>
}
