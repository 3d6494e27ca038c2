// RUN: split-file %s %t

//--- state.mlir
// RUN: tosac %t/state.mlir --emit linalg | mlir-opt | FileCheck %t/state.mlir --implicit-check-not tosa.variable
// CHECK: func.func @main(%[[X:[^:]+]]: tensor<2xf32>, %[[OLD:[^:]+]]: tensor<2xf32>)
// CHECK-SAME: tosac.state = ["weight{{[0-9]+}}"]
// CHECK: return %[[OLD]], %[[X]]
tosa.variable @v = dense<[1.0, 2.0]> : tensor<2xf32>
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %old = tosa.variable_read @v : tensor<2xf32>
  tosa.variable_write @v, %x : tensor<2xf32>
  return %old : tensor<2xf32>
}

//--- condition.mlir
// RUN: exits 1 tosac %t/condition.mlir | FileCheck %t/condition.mlir
tosa.variable @v : tensor<i1>
func.func @main(%x: tensor<i1>) -> tensor<i1> {
  // CHECK: condition.mlir:[[@LINE+1]]:8: error: unsupported: a write to a variable in a loop's condition
  %0 = tosa.while_loop (%a = %x) : (tensor<i1>) -> tensor<i1> {
    tosa.variable_write @v, %a : tensor<i1>
    tosa.yield %a : tensor<i1>
  } do {
  ^bb0(%a: tensor<i1>):
    tosa.yield %a : tensor<i1>
  }
  return %0 : tensor<i1>
}

//--- element.mlir
// RUN: exits 1 tosac %t/element.mlir | FileCheck %t/element.mlir
// CHECK: element.mlir:[[@LINE+1]]:1: error: unsupported: a variable of f6E2M3FN
tosa.variable @v : tensor<2xf6E2M3FN>
func.func @main() {
  return
}

//--- dynamic.mlir
// RUN: exits 1 tosac %t/dynamic.mlir | FileCheck %t/dynamic.mlir
// CHECK: dynamic.mlir:[[@LINE+1]]:1: error: unsupported: a dynamic shape
tosa.variable @v : tensor<?xf32>
func.func @main() {
  return
}

//--- splat.mlir
// RUN: exits 1 tosac %t/splat.mlir | FileCheck %t/splat.mlir
// CHECK: splat.mlir:[[@LINE+1]]:1: error: over a limit: variables start as more than 256 MiB of splats
tosa.variable @v = dense<1.0> : tensor<1000000000xf32>
func.func @main() {
  return
}
