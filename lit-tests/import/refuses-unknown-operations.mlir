// RUN: split-file %s %t

//--- tensorflow.mlir
// Each kind of operation is reported once, at its first use.
// RUN: exits 1 tosac %t/tensorflow.mlir | FileCheck %t/tensorflow.mlir --implicit-check-not=error:
// RUN: exits 1 tosac opt %t/tensorflow.mlir --pass-pipeline tosac-check-operations | FileCheck %t/tensorflow.mlir --implicit-check-not=error:
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK: tensorflow.mlir:[[@LINE+1]]:8: error: unsupported: operation 'tf.Softplus', which is not part of TOSA
  %0 = "tf.Softplus"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %1 = "tf.Softplus"(%0) : (tensor<4xf32>) -> tensor<4xf32>
  // CHECK: tensorflow.mlir:[[@LINE+1]]:8: error: unsupported: operation 'tensor.bitcast'
  %2 = tensor.bitcast %1 : tensor<4xf32> to tensor<4xf32>
  return %2 : tensor<4xf32>
}

//--- tosa.mlir
// RUN: exits 1 tosac %t/tosa.mlir | FileCheck %t/tosa.mlir
func.func @main(%x: tensor<1x8x8xf32>) -> tensor<1x8x8xf32> {
  // CHECK: tosa.mlir:[[@LINE+1]]:8: error: unsupported: the operator 'f' of a 'tosa.custom'
  %3 = tosa.custom %x {operator_name = "f", domain_name = "d", implementation_attrs = ""}
      : (tensor<1x8x8xf32>) -> tensor<1x8x8xf32>
  return %3 : tensor<1x8x8xf32>
}

//--- external-call.mlir
// RUN: exits 1 tosac %t/external-call.mlir | FileCheck %t/external-call.mlir
func.func private @elsewhere(tensor<4xf32>) -> tensor<4xf32>
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK: external-call.mlir:[[@LINE+1]]:8: error: unsupported: a call of @elsewhere, which has no body
  %0 = call @elsewhere(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

//--- recursion.mlir
// RUN: exits 1 tosac %t/recursion.mlir | FileCheck %t/recursion.mlir
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK: recursion.mlir:[[@LINE+1]]:8: error: unsupported: a call of @main, which is recursive
  %0 = call @main(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

//--- custom-syntax.mlir
// MLIR stops at the first of these, since it has no parser for them.
// RUN: exits 1 tosac %t/custom-syntax.mlir | FileCheck %t/custom-syntax.mlir --implicit-check-not=error:
func.func @main(%x: tensor<4xf32>) -> tensor<i32> {
  // CHECK: custom-syntax.mlir:[[@LINE+1]]:8: error: unsupported: operation 'tensor.bitcast'
  %0 = tensor.bitcast %x : tensor<4xf32> to tensor<4xf32>
  // CHECK: custom-syntax.mlir:[[@LINE+1]]:8: error: unsupported: operation 'my.first', which is not part of TOSA
  %1 = my.first %0 {my.tag} : tensor<4xf32>
  %2 = my.first %1 : tensor<4xf32>
  // CHECK: custom-syntax.mlir:[[@LINE+1]]:8: error: unsupported: operation 'my.second'
  %3 = my.second(%2) : tensor<4xf32>
  // CHECK: custom-syntax.mlir:[[@LINE+1]]:8: error: unsupported: operation 'tosa.argmin', which TOSA 1.0 does not have
  %4 = tosa.argmin %3 axis(0) : (tensor<4xf32>) -> tensor<i32>
  return %4 : tensor<i32>
}

//--- in-a-callee.mlir
// RUN: exits 1 tosac %t/in-a-callee.mlir | FileCheck %t/in-a-callee.mlir --implicit-check-not=error:
func.func private @helper(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK: in-a-callee.mlir:[[@LINE+1]]:8: error: unsupported: operation 'tf.Softplus'
  %0 = "tf.Softplus"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = call @helper(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

//--- with-a-region.mlir
// RUN: exits 1 tosac %t/with-a-region.mlir | FileCheck %t/with-a-region.mlir --implicit-check-not=error:
func.func @main() {
  // CHECK: with-a-region.mlir:[[@LINE+1]]:3: error: unsupported: operation 'my.loop'
  "my.loop"() ({
    // CHECK: with-a-region.mlir:[[@LINE+1]]:5: error: unsupported: operation 'my.end'
    "my.end"() : () -> ()
  }) : () -> ()
  return
}
