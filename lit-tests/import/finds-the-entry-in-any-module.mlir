// RUN: split-file %s %t

//--- nested.mlir
// RUN: tosac %t/nested.mlir --emit tosa | FileCheck %t/nested.mlir --implicit-check-not=module --implicit-check-not=tosa.
// RUN: tosac %t/nested.mlir --entry other --emit tosa | FileCheck %t/nested.mlir --check-prefix=OTHER --implicit-check-not=tosa.
// CHECK: module
// CHECK: tosa.exp
// OTHER: tosa.abs
module @first {
  module {
    func.func private @helper(%x: tensor<4xf32>) -> tensor<4xf32> attributes {no_inline} {
      %0 = tosa.exp %x : (tensor<4xf32>) -> tensor<4xf32>
      return %0 : tensor<4xf32>
    }
    func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
      %0 = call @helper(%x) : (tensor<4xf32>) -> tensor<4xf32>
      return %0 : tensor<4xf32>
    }
  }
}
func.func private @helper(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = tosa.abs %x : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
func.func @other(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = call @helper(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

//--- twice.mlir
// RUN: exits 1 tosac %t/twice.mlir | FileCheck %t/twice.mlir
module { func.func @main() { return } }
// CHECK: twice.mlir:[[@LINE+1]]:10: error: invalid: several modules have an @main
module { func.func @main() { return } }
