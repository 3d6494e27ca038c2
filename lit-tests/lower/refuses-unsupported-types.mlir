// RUN: split-file %s %t

//--- unranked.mlir
// RUN: exits 1 tosac %t/unranked.mlir | FileCheck %t/unranked.mlir
// CHECK: unranked.mlir:[[@LINE+1]]:1: error: unsupported: tensor<*xf32>, whose rank is unknown
func.func @main(%x: tensor<*xf32>) -> tensor<*xf32> {
  return %x : tensor<*xf32>
}

//--- vector.mlir
// RUN: exits 1 tosac %t/vector.mlir | FileCheck %t/vector.mlir
// CHECK: vector.mlir:[[@LINE+1]]:1: error: unsupported: a value of type vector<4xf32>, which is not a tensor
func.func @main(%x: vector<4xf32>) -> vector<4xf32> {
  return %x : vector<4xf32>
}

//--- element.mlir
// RUN: exits 1 tosac %t/element.mlir | FileCheck %t/element.mlir
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK: element.mlir:[[@LINE+1]]:8: error: unsupported: the element type of tensor<4xf8E4M3>
  %0 = tosa.cast %x : (tensor<4xf32>) -> tensor<4xf8E4M3>
  %1 = tosa.cast %0 : (tensor<4xf8E4M3>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

//--- huge.mlir
// RUN: exits 1 tosac %t/huge.mlir | FileCheck %t/huge.mlir
// CHECK: huge.mlir:[[@LINE+1]]:21: error: over a limit: tensor<1048576x8388608xi8> has more than {{[0-9]+}} elements
func.func @main(%x: tensor<1048576x8388608xi8>) {
  return
}

//--- unsigned.mlir
// RUN: exits 1 tosac %t/unsigned.mlir | FileCheck %t/unsigned.mlir
func.func @main(%x: tensor<4xui8>) -> tensor<4xui8> {
  // CHECK: unsigned.mlir:[[@LINE+1]]:8: error: unsupported: 'tosa.abs' on unsigned integers
  %0 = tosa.abs %x : (tensor<4xui8>) -> tensor<4xui8>
  return %0 : tensor<4xui8>
}

//--- integer-exp.mlir
// RUN: exits 1 tosac %t/integer-exp.mlir | FileCheck %t/integer-exp.mlir
func.func @main(%x: tensor<4xi32>) -> tensor<4xi32> {
  // CHECK: integer-exp.mlir:[[@LINE+1]]:8: error: unsupported: 'tosa.exp' on these element types
  %0 = tosa.exp %x : (tensor<4xi32>) -> tensor<4xi32>
  return %0 : tensor<4xi32>
}

//--- sparse.mlir
// RUN: exits 1 tosac %t/sparse.mlir | FileCheck %t/sparse.mlir
func.func @main() -> tensor<4xi32> {
  // CHECK: sparse.mlir:[[@LINE+1]]:8: error: unsupported: a constant that is not a dense tensor
  %0 = arith.constant sparse<[[1]], [5]> : tensor<4xi32>
  return %0 : tensor<4xi32>
}

//--- shape-result.mlir
// RUN: exits 1 tosac %t/shape-result.mlir | FileCheck %t/shape-result.mlir
// CHECK: shape-result.mlir:[[@LINE+1]]:1: error: unsupported: this use of the value of tosa.const_shape
func.func @main() -> !tosa.shape<1> {
  %0 = tosa.const_shape {values = dense<[4]> : tensor<1xindex>} : () -> !tosa.shape<1>
  return %0 : !tosa.shape<1>
}

//--- encoding.mlir
// RUN: exits 1 tosac %t/encoding.mlir | FileCheck %t/encoding.mlir
// CHECK: encoding.mlir:[[@LINE+1]]:1: error: unsupported: the encoding of tensor<?xf32, ["arg0[0]"]>
func.func @main(%x: tensor<?xf32, ["arg0[0]"]>) { return }

//--- i48.mlir
// RUN: exits 1 tosac %t/i48.mlir | FileCheck %t/i48.mlir
func.func @main(%x: i48) -> i48 {
  // CHECK: i48.mlir:[[@LINE+1]]:8: error: unsupported: 'arith.addi' on i48
  %0 = arith.addi %x, %x : i48
  return %0 : i48
}
