// RUN: split-file %s %t

//--- size.mlir
// RUN: exits 1 tosac %t/size.mlir | FileCheck %t/size.mlir
func.func @main(%n: index, %a: f32) -> tensor<?xf32> {
  // CHECK: size.mlir:[[@LINE+1]]:8: error: unsupported: 'tensor.splat' with a size that is not plain arithmetic on dimensions
  %0 = tensor.splat %a[%n] : tensor<?xf32>
  return %0 : tensor<?xf32>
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

//--- rounding.mlir
// RUN: exits 1 tosac %t/rounding.mlir | FileCheck %t/rounding.mlir
func.func @main(%a: f32) -> f16 {
  // CHECK: rounding.mlir:[[@LINE+1]]:8: error: unsupported: 'arith.truncf' that does not round to the nearest even
  %0 = arith.truncf %a toward_zero : f32 to f16
  return %0 : f16
}
