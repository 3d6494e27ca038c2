// RUN: split-file %s %t

//--- two-entries.mlir
// RUN: exits 1 tosac opt %t/two-entries.mlir --pass-pipeline tosac-tosa-to-linalg | FileCheck %t/two-entries.mlir
// CHECK: two-entries.mlir: error: invalid: expected one public function; run tosac-select-entry first
func.func @f() { return }
func.func @g() { return }

//--- resource.mlir
// RUN: exits 1 tosac opt %t/resource.mlir --pass-pipeline tosac-tosa-to-linalg | FileCheck %t/resource.mlir
func.func @main() -> tensor<2xi8> {
  // CHECK: resource.mlir:[[@LINE+1]]:8: error: invalid: a resource is left; run tosac-lift-weights first
  %0 = "tosa.const"() <{values = dense_resource<w> : tensor<2xi8>}> : () -> tensor<2xi8>
  return %0 : tensor<2xi8>
}

//--- unchecked.mlir
// RUN: exits 1 tosac opt %t/unchecked.mlir --pass-pipeline tosac-tosa-to-linalg | FileCheck %t/unchecked.mlir
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK: unchecked.mlir:[[@LINE+1]]:8: error: unsupported: operation 'tensor.bitcast'
  %0 = tensor.bitcast %x : tensor<4xf32> to tensor<4xf32>
  return %0 : tensor<4xf32>
}

//--- not-lowered.mlir
// RUN: exits 1 tosac opt %t/not-lowered.mlir --pass-pipeline tosac-fuse-pipeline | FileCheck %t/not-lowered.mlir
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK: not-lowered.mlir:[[@LINE+1]]:8: error: unsupported: operation 'tosa.abs' at this stage
  %0 = tosa.abs %x : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
