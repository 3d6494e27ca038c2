// RUN: split-file %s %t

//--- widening-cast.mlir
// RUN: tosac %t/widening-cast.mlir --emit gpu | FileCheck %t/widening-cast.mlir --implicit-check-not=memref.global
// CHECK: arith.extf
// CHECK: memref.global {{.*}}tosac.type = tensor<4xf16>
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %w = "tosa.const"() <{values = dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf16>}> : () -> tensor<4xf16>
  %0 = tosa.cast %w : (tensor<4xf16>) -> tensor<4xf32>
  %1 = tosa.add %x, %0 : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

//--- transposed-after-widening.mlir
// The transpose is folded, and the cast is not.
// RUN: tosac %t/transposed-after-widening.mlir --emit fused | FileCheck %t/transposed-after-widening.mlir --implicit-check-not=dense
// CHECK: dense<{{\[}}[1, 4], [2, 5], [3, 6]]> : tensor<3x2xi8>
// CHECK: arith.extsi
func.func @main(%x: tensor<3x2xi32>) -> tensor<3x2xi32> {
  %w = "tosa.const"() <{values = dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi8>}> : () -> tensor<2x3xi8>
  %0 = tosa.cast %w : (tensor<2x3xi8>) -> tensor<2x3xi32>
  %1 = tosa.transpose %0 {perms = array<i32: 1, 0>} : (tensor<2x3xi32>) -> tensor<3x2xi32>
  %2 = tosa.add %x, %1 : (tensor<3x2xi32>, tensor<3x2xi32>) -> tensor<3x2xi32>
  return %2 : tensor<3x2xi32>
}

//--- broadcast.mlir
// RUN: tosac %t/broadcast.mlir --emit gpu | FileCheck %t/broadcast.mlir --implicit-check-not=memref.global
// CHECK: memref.global {{.*}}tosac.type = tensor<1x4xf32>
func.func @main(%x: tensor<64x4xf32>) -> tensor<64x4xf32> {
  %w = "tosa.const"() <{values = dense<[[1.0, 2.0, 3.0, 4.0]]> : tensor<1x4xf32>}> : () -> tensor<1x4xf32>
  %times = tosa.const_shape {values = dense<[64, 1]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %0 = tosa.tile %w, %times : (tensor<1x4xf32>, !tosa.shape<2>) -> tensor<64x4xf32>
  %1 = tosa.add %x, %0 : (tensor<64x4xf32>, tensor<64x4xf32>) -> tensor<64x4xf32>
  return %1 : tensor<64x4xf32>
}
