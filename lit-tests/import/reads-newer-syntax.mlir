// RUN: split-file %s %t

//--- mixed.mlir
// LLVM 24's attributes, MLIR 22's keywords and MLIR 21's strings may stand in one file.
// RUN: tosac %t/mixed.mlir --emit tosa | FileCheck %t/mixed.mlir
// CHECK: values = dense<[true, false, true]> : tensor<3xi1>
// CHECK: tosa.reduce_max {{.*}} {axis = 1 : i32, my.tag{{.*}}, nan_mode = IGNORE}
// CHECK: tosa.maximum {{.*}} {nan_mode = IGNORE}
// CHECK: tosa.minimum {{.*}} {nan_mode = IGNORE}
// CHECK: tosa.transpose {{.*}} {perms = array<i32: 1, 0>}
// CHECK: tosa.cast
module attributes {tosa.target_env = #tosa.target_env<specification_version = "1.1.draft", level = "8k", profiles = [pro_fp], extensions = [not_known_yet]>} {
  func.func @main(%x: tensor<2x3xf32>) -> (tensor<1x2xf32>, tensor<3xi8>) {
    %flags = tosa.const values(dense<"0x010001"> : tensor<3xi1>) : () -> tensor<3xi1>
    %0 = tosa.reduce_max %x axis(1) // The rest is on the next line.
        nan_mode<IGNORE> {my.tag} : (tensor<2x3xf32>) -> tensor<2x1xf32>
    %1 = tosa.maximum %0, %0 {nan_mode = IGNORE} : (tensor<2x1xf32>, tensor<2x1xf32>) -> tensor<2x1xf32>
    %2 = tosa.minimum %1, %0 {nan_mode = "IGNORE"} : (tensor<2x1xf32>, tensor<2x1xf32>) -> tensor<2x1xf32>
    %3 = tosa.transpose %2 perms([1, 0]) : (tensor<2x1xf32>) -> tensor<1x2xf32>
    %4 = tosa.cast %flags input_unsigned(false) : (tensor<3xi1>) -> tensor<3xi8>
    return %3, %4 : tensor<1x2xf32>, tensor<3xi8>
  }
}

//--- type.mlir
// Errors point into the file as it was written.
// RUN: exits 1 tosac %t/type.mlir | FileCheck %t/type.mlir
func.func @main(%x: tensor<2x3xf32>) {
  // CHECK: type.mlir:[[@LINE+1]]:62: error: invalid: expected non-function type
  %0 = tosa.transpose %x perms([1, 0]) : (tensor<2x3xf32>) -> 7
  // CHECK-NEXT: tosa.transpose %x perms([1, 0]) :
}

//--- axis.mlir
// RUN: exits 1 tosac %t/axis.mlir | FileCheck %t/axis.mlir
func.func @main(%x: tensor<2x3xf32>) {
  // CHECK: axis.mlir:[[@LINE+1]]:8: error: invalid: 'tosa.reverse' op {{.*}} axis
  %0 = tosa.reverse %x axis(2) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

//--- unsigned.mlir
// MLIR 22 would ignore this attribute, and the results would be wrong.
// RUN: exits 1 tosac %t/unsigned.mlir | FileCheck %t/unsigned.mlir
// RUN: sed 's/input_unsigned(true)/{input_unsigned = true}/' %t/unsigned.mlir | exits 1 tosac - | FileCheck %t/unsigned.mlir
func.func @main(%x: tensor<2xi8>) -> tensor<2xf32> {
  // CHECK: :[[@LINE+1]]:2{{.}}: error: unsupported: 'tosa.cast' with 'input_unsigned', which TOSA 1.0 does not have
  %0 = tosa.cast %x input_unsigned(true) : (tensor<2xi8>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

//--- block-scaled.mlir
// RUN: exits 1 tosac %t/block-scaled.mlir | FileCheck %t/block-scaled.mlir --implicit-check-not=error:
// CHECK: block-scaled.mlir:[[@LINE+1]]:31: error: unsupported: the element type !tosa.block_scaled
func.func @main(%x: tensor<32x!tosa.block_scaled<BLOCK_SHAPE_32:f8E8M0FNU:f8E4M3FN>>) {
  return
}
