// RUN: split-file %s %t

//--- broadcast.mlir
// RUN: tosac opt %t/broadcast.mlir --pass-pipeline tosac-tosa-to-linalg | FileCheck %t/broadcast.mlir
// CHECK-DAG: #[[WHOLE:map[0-9]*]] = affine_map<(d0, d1) -> (d0, d1)>
// CHECK-DAG: #[[ROW:map[0-9]*]] = affine_map<(d0, d1) -> (0, d1)>
// CHECK: linalg.generic {indexing_maps = [#[[WHOLE]], #[[ROW]], #[[WHOLE]]]
// CHECK-NEXT: ^bb0(%[[X:.+]]: f32, %[[Y:.+]]: f32, %{{.+}}: f32)
// CHECK-NEXT: arith.subf %[[X]], %[[Y]] : f32
func.func @main(%x: tensor<3x4xf32>, %y: tensor<1x4xf32>) -> tensor<3x4xf32> {
  %0 = tosa.sub %x, %y : (tensor<3x4xf32>, tensor<1x4xf32>) -> tensor<3x4xf32>
  return %0 : tensor<3x4xf32>
}

//--- half-is-computed-in-f32.mlir
// RUN: tosac opt %t/half-is-computed-in-f32.mlir --pass-pipeline tosac-tosa-to-linalg | FileCheck %t/half-is-computed-in-f32.mlir
// CHECK: %[[WIDE:.+]] = arith.extf {{.*}} : f16 to f32
// CHECK: %[[TANH:.+]] = math.tanh %[[WIDE]] : f32
// CHECK: arith.truncf %[[TANH]] : f32 to f16
func.func @main(%x: tensor<4xf16>) -> tensor<4xf16> {
  %0 = tosa.tanh %x : (tensor<4xf16>) -> tensor<4xf16>
  return %0 : tensor<4xf16>
}

//--- nan-modes.mlir
// RUN: tosac opt %t/nan-modes.mlir --pass-pipeline tosac-tosa-to-linalg | FileCheck %t/nan-modes.mlir
// CHECK: arith.maximumf
// CHECK: arith.minnumf
func.func @main(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
  %0 = tosa.maximum %x, %y : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %1 = tosa.minimum %0, %y {nan_mode = IGNORE} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

//--- division-never-traps.mlir
// RUN: tosac opt %t/division-never-traps.mlir --pass-pipeline tosac-tosa-to-linalg | FileCheck %t/division-never-traps.mlir
// CHECK: %[[SAFE:.+]] = arith.select
// CHECK: arith.divsi %{{.+}}, %[[SAFE]]
func.func @main(%x: tensor<4xi32>, %y: tensor<4xi32>) -> tensor<4xi32> {
  %0 = tosa.intdiv %x, %y : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi32>
  return %0 : tensor<4xi32>
}

//--- shift-is-masked.mlir
// RUN: tosac opt %t/shift-is-masked.mlir --pass-pipeline tosac-tosa-to-linalg | FileCheck %t/shift-is-masked.mlir
// CHECK: %[[MASK:.+]] = arith.constant 15 : i16
// CHECK: %[[BY:.+]] = arith.andi %{{.+}}, %[[MASK]]
// CHECK: arith.shli %{{.+}}, %[[BY]]
func.func @main(%x: tensor<4xi16>, %y: tensor<4xi16>) -> tensor<4xi16> {
  %0 = tosa.logical_left_shift %x, %y : (tensor<4xi16>, tensor<4xi16>) -> tensor<4xi16>
  return %0 : tensor<4xi16>
}

//--- unsigned-cast.mlir
// RUN: tosac opt %t/unsigned-cast.mlir --pass-pipeline tosac-tosa-to-linalg | FileCheck %t/unsigned-cast.mlir
// CHECK: tosac.signature = (tensor<4xui8>) -> tensor<4xf32>
// CHECK: arith.uitofp {{.*}} : i8 to f32
func.func @main(%x: tensor<4xui8>) -> tensor<4xf32> {
  %0 = tosa.cast %x : (tensor<4xui8>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
