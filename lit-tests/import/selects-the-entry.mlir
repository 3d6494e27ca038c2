// The entry is the function named by --entry, else @main, else the only public one.
// RUN: split-file %s %t

//--- several.mlir
// RUN: tosac opt %t/several.mlir --pass-pipeline tosac-select-entry | FileCheck %t/several.mlir --check-prefix=MAIN
// RUN: tosac opt %t/several.mlir --pass-pipeline tosac-select-entry --entry other | FileCheck %t/several.mlir --check-prefix=OTHER
// RUN: tosac %t/several.mlir --entry other --emit tosa | FileCheck %t/several.mlir --check-prefix=ALONE --implicit-check-not=func.func
// MAIN: func.func private @other
// MAIN: func.func @main
// OTHER: func.func @other
// OTHER: func.func private @main
// ALONE: func.func @other
func.func @other(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}

//--- only-public.mlir
// RUN: tosac opt %t/only-public.mlir --pass-pipeline tosac-select-entry | FileCheck %t/only-public.mlir
// CHECK: func.func private @helper
// CHECK: func.func @forward
func.func private @helper(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}
func.func @forward(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}
