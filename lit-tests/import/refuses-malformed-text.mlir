// RUN: split-file %s %t

//--- syntax.mlir
// RUN: exits 1 tosac %t/syntax.mlir | FileCheck %t/syntax.mlir --strict-whitespace
// RUN: exits 1 tosac - < %t/syntax.mlir | FileCheck %t/syntax.mlir --check-prefix=STDIN
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // STDIN: <stdin>:[[@LINE+2]]:17: error: invalid: use of undeclared SSA value name
  // CHECK: syntax.mlir:[[@LINE+1]]:17: error: invalid: use of undeclared SSA value name
  %0 = tosa.exp %y : (tensor<4xf32>) -> tensor<4xf32>
  // CHECK-NEXT: {{^}}  %0 = tosa.exp %y :
  // CHECK-NEXT: {{^}}                ^{{$}}
  return %0 : tensor<4xf32>
}

//--- verifier.mlir
// RUN: exits 1 tosac %t/verifier.mlir | FileCheck %t/verifier.mlir
func.func @main(%x: tensor<4xf32>, %y: tensor<4xi32>) -> tensor<4xf32> {
  // CHECK: verifier.mlir:[[@LINE+1]]:8: error: invalid: 'tosa.add' op requires the same element type
  %0 = tosa.add %x, %y : (tensor<4xf32>, tensor<4xi32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

//--- array.mlir
// MLIR's own parser crashes on this.
// RUN: exits 1 tosac %t/array.mlir | FileCheck %t/array.mlir
// CHECK: array.mlir:[[@LINE+1]]:16: error: invalid: expected an integer or float type
#perms = array<index: 1, 0>
