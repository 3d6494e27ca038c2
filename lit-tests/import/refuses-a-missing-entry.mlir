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
func.func private @f() { return }
func.func private @g() { return }

//--- apart.mlir
// RUN: exits 1 tosac %t/apart.mlir | FileCheck %t/apart.mlir
module { func.func @f() { return } }
// CHECK: apart.mlir:[[@LINE+1]]:10: error: invalid: the entries of one bundle must be in one module; choose among @f, @g with --entry
module { func.func @g() { return } }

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
