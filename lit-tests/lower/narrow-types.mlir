// RUN: split-file %s %t

//--- matmul.mlir
// Kernels hold codes, and multiply values that are widened from f16.
// RUN: tosac %t/matmul.mlir --emit linalg | FileCheck %t/matmul.mlir
// RUN: tosac %t/matmul.mlir --arch sm_80 | FileCheck %t/matmul.mlir --check-prefix=PTX
// CHECK: func.func @main(%{{.*}}: tensor<1x64x64xi8>, %{{.*}}: tensor<1x64x64xi8>)
// CHECK-SAME: tosac.signature = (tensor<1x64x64xf8E5M2>, tensor<1x64x64xf8E5M2>)
// CHECK: %[[WIDE:.*]] = arith.extsi %{{.*}} : i8 to i16
// CHECK: %[[BITS:.*]] = arith.shli %[[WIDE]]
// CHECK-NEXT: %[[HALF:.*]] = arith.bitcast %[[BITS]] : i16 to f16
// CHECK-NEXT: linalg.yield %[[HALF]]
// PTX: mma.sync{{.*}}.f32.f16.f16.f32
!x = tensor<1x64x64xf8E5M2>
func.func @main(%a: !x, %b: !x) -> tensor<1x64x64xf16> {
  %z = arith.constant dense<0.0> : tensor<1xf8E5M2>
  %0 = tosa.matmul %a, %b, %z, %z : (!x, !x, tensor<1xf8E5M2>, tensor<1xf8E5M2>) -> tensor<1x64x64xf16>
  return %0 : tensor<1x64x64xf16>
}

//--- add.mlir
// RUN: exits 1 tosac %t/add.mlir | FileCheck %t/add.mlir
func.func @main(%x: tensor<4xf8E5M2>) -> tensor<4xf8E5M2> {
  // CHECK: add.mlir:[[@LINE+1]]:8: error: unsupported: 'tosa.add' with f8E5M2 here; cast it first
  %0 = tosa.add %x, %x : (tensor<4xf8E5M2>, tensor<4xf8E5M2>) -> tensor<4xf8E5M2>
  return %0 : tensor<4xf8E5M2>
}

//--- identity.mlir
// RUN: exits 1 tosac %t/identity.mlir | FileCheck %t/identity.mlir
func.func @main(%x: tensor<4xi8>) -> tensor<4xi4> {
  // CHECK: identity.mlir:[[@LINE+1]]:8: error:
  %0 = tosa.identity %x : (tensor<4xi8>) -> tensor<4xi4>
  return %0 : tensor<4xi4>
}

//--- sort.mlir
// RUN: exits 1 tosac %t/sort.mlir | FileCheck %t/sort.mlir
func.func @main(%x: tensor<4xf8E4M3FN>) -> tensor<4xf8E4M3FN> {
  // CHECK: sort.mlir:[[@LINE+1]]:8: error: unsupported: 'tosa.custom' with f8E4M3FN here
  %0 = tosa.custom %x {domain_name = "tosac", operator_name = "sort", implementation_attrs = "axis=0"} : (tensor<4xf8E4M3FN>) -> tensor<4xf8E4M3FN>
  return %0 : tensor<4xf8E4M3FN>
}

//--- arith.mlir
// RUN: exits 1 tosac %t/arith.mlir | FileCheck %t/arith.mlir
func.func @main(%x: tensor<4xi4>) -> tensor<4xi4> {
  // CHECK: arith.mlir:[[@LINE+1]]:8: error: unsupported: 'arith.addi' on i4; extend it first
  %0 = arith.addi %x, %x : tensor<4xi4>
  return %0 : tensor<4xi4>
}

//--- reduction.mlir
// RUN: exits 1 tosac %t/reduction.mlir | FileCheck %t/reduction.mlir
!x = tensor<4x4xf8E5M2>
func.func @main(%x: !x) -> !x {
  // CHECK: reduction.mlir:[[@LINE+1]]:8: error: unsupported: a reduction into f8E5M2
  %0 = linalg.matmul ins(%x, %x : !x, !x) outs(%x : !x) -> !x
  return %0 : !x
}
