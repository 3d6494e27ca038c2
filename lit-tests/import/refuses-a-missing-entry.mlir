// RUN: split-file %s %t

//--- empty.mlir
// RUN: exits 1 tosac %t/empty.mlir | FileCheck %t/empty.mlir
// CHECK: empty.mlir: error: invalid: the file holds no function
module {}

//--- ambiguous.mlir
// RUN: exits 1 tosac %t/ambiguous.mlir | FileCheck %t/ambiguous.mlir
// CHECK: ambiguous.mlir: error: invalid: no function is called @main; choose one of @f, @g with --entry
// RUN: exits 1 tosac %t/ambiguous.mlir --entry h | FileCheck %t/ambiguous.mlir --check-prefix=NAMED
// NAMED: ambiguous.mlir: error: invalid: no function is called @h; the file has @f, @g
func.func @f() { return }
func.func @g() { return }

//--- declaration.mlir
// RUN: exits 1 tosac %t/declaration.mlir | FileCheck %t/declaration.mlir
// CHECK: declaration.mlir:[[@LINE+1]]:1: error: invalid: this function has no body
func.func private @main(tensor<4xf32>) -> tensor<4xf32>

//--- branches.mlir
// RUN: exits 1 tosac %t/branches.mlir | FileCheck %t/branches.mlir
// CHECK: branches.mlir:[[@LINE+1]]:1: error: unsupported: a function with branches; use scf
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  cf.br ^next
^next:
  return %x : tensor<4xf32>
}
