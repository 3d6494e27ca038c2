// RUN: split-file %s %t

//--- predicate.mlir
// RUN: exits 1 tosac %t/predicate.mlir | FileCheck %t/predicate.mlir
func.func @main(%a: i32) -> i1 {
  // CHECK: predicate.mlir:[[@LINE+1]]:8: error: unsupported: this predicate of 'arith.cmpi'
  %0 = arith.cmpi ult, %a, %a : i32
  return %0 : i1
}

//--- elements.mlir
// RUN: exits 1 tosac %t/elements.mlir | FileCheck %t/elements.mlir
func.func @main(%a: i32) -> tensor<2xi32> {
  // CHECK: elements.mlir:[[@LINE+1]]:8: error: unsupported: 'tensor.from_elements' of more than one value
  %0 = tensor.from_elements %a, %a : tensor<2xi32>
  return %0 : tensor<2xi32>
}

//--- bounds.mlir
// RUN: exits 1 tosac %t/bounds.mlir | FileCheck %t/bounds.mlir
func.func @main(%a: i32) -> i32 {
  // CHECK: bounds.mlir:[[@LINE+1]]:8: error: unsupported: an scf.for with unsigned bounds
  %0 = scf.for unsigned %i = %a to %a step %a iter_args(%v = %a) -> (i32) : i32 {
    scf.yield %i : i32
  }
  return %0 : i32
}
