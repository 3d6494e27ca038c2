// Operations that no other test names are lowered, and compile to a kernel.
// RUN: split-file %s %t

//--- integers.mlir
// RUN: tosac opt %t/integers.mlir --pass-pipeline tosac-lower-pipeline | FileCheck %t/integers.mlir --implicit-check-not=tosa.
// RUN: tosac %t/integers.mlir | FileCheck %t/integers.mlir --check-prefix=PTX
// CHECK: arith.andi
// CHECK: arith.ori
// CHECK: arith.xori
// CHECK: arith.shrui
// CHECK: arith.shrsi
// CHECK: math.ctlz
// CHECK: arith.subi
// CHECK: arith.cmpi eq
// CHECK: arith.cmpi sge
// CHECK: arith.select
// PTX: clz.b32
func.func @main(%x: tensor<8xi32>, %y: tensor<8xi32>) -> tensor<8xi32> {
  %zero = "tosa.const"() <{values = dense<0> : tensor<1xi32>}> : () -> tensor<1xi32>
  %0 = tosa.bitwise_and %x, %y : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
  %1 = tosa.bitwise_or %0, %y : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
  %2 = tosa.bitwise_xor %1, %x : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
  %3 = tosa.logical_right_shift %2, %y : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
  %4 = tosa.arithmetic_right_shift %3, %y {round = true} : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
  %5 = tosa.clz %4 : (tensor<8xi32>) -> tensor<8xi32>
  %6 = tosa.negate %5, %zero, %zero : (tensor<8xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<8xi32>
  %7 = tosa.equal %6, %x : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi1>
  %8 = tosa.greater_equal %6, %y : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi1>
  %9 = tosa.logical_and %7, %8 : (tensor<8xi1>, tensor<8xi1>) -> tensor<8xi1>
  %10 = tosa.logical_or %9, %8 : (tensor<8xi1>, tensor<8xi1>) -> tensor<8xi1>
  %11 = tosa.logical_xor %10, %7 : (tensor<8xi1>, tensor<8xi1>) -> tensor<8xi1>
  %12 = tosa.logical_not %11 : (tensor<8xi1>) -> tensor<8xi1>
  %13 = tosa.select %12, %6, %y : (tensor<8xi1>, tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
  return %13 : tensor<8xi32>
}

//--- reductions.mlir
// RUN: tosac opt %t/reductions.mlir --pass-pipeline tosac-lower-pipeline | FileCheck %t/reductions.mlir --implicit-check-not=tosa.
// RUN: tosac %t/reductions.mlir | FileCheck %t/reductions.mlir --check-prefix=PTX
// CHECK: dense<0x7F800000>
// CHECK: arith.minimumf
// CHECK: dense<1.000000e+00>
// CHECK: arith.mulf
// CHECK: dense<true>
// CHECK: arith.andi
// CHECK: dense<false>
// CHECK: arith.ori
// PTX: .entry
func.func @main(%x: tensor<64xf32>, %b: tensor<64xi1>) -> (tensor<1xf32>, tensor<1xf32>, tensor<1xi1>, tensor<1xi1>) {
  %0 = tosa.reduce_min %x {axis = 0 : i32} : (tensor<64xf32>) -> tensor<1xf32>
  %1 = tosa.reduce_product %x {axis = 0 : i32} : (tensor<64xf32>) -> tensor<1xf32>
  %2 = tosa.reduce_all %b {axis = 0 : i32} : (tensor<64xi1>) -> tensor<1xi1>
  %3 = tosa.reduce_any %b {axis = 0 : i32} : (tensor<64xi1>) -> tensor<1xi1>
  return %0, %1, %2, %3 : tensor<1xf32>, tensor<1xf32>, tensor<1xi1>, tensor<1xi1>
}

//--- table.mlir
// RUN: tosac opt %t/table.mlir --pass-pipeline tosac-lower-pipeline | FileCheck %t/table.mlir --implicit-check-not=tosa.
// RUN: tosac %t/table.mlir | FileCheck %t/table.mlir --check-prefix=PTX
// CHECK-COUNT-2: tensor.extract {{.*}} : tensor<513xi16>
// CHECK: arith.muli
// PTX: .entry
func.func @main(%x: tensor<8xi16>, %table: tensor<513xi16>) -> tensor<8xi32> {
  %0 = tosa.table %x, %table : (tensor<8xi16>, tensor<513xi16>) -> tensor<8xi32>
  return %0 : tensor<8xi32>
}
