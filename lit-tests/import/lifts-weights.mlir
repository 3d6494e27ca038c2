// RUN: split-file %s %t

//--- large.mlir
// Large constants become handles, and equal ones share a handle. Their values follow the program.
// RUN: tosac opt %t/large.mlir --pass-pipeline tosac-lift-weights | FileCheck %t/large.mlir --implicit-check-not=dense --implicit-check-not=ml_program.global
// CHECK: ml_program.global_load_const @[[WEIGHT:[^ ]+]] : tensor<20xi8>
// CHECK: ml_program.global_load_const @[[WEIGHT]] : tensor<20xi8>
// CHECK: ml_program.global_load_const @[[WEIGHT]] : tensor<20xi8>
// CHECK: ml_program.global private @[[WEIGHT]](#{{.*}}extern{{.*}}) : tensor<20xi8>
// CHECK: [[WEIGHT]]": "0x08000000000102030405060708090a0b0c0d0e0f10111213"
func.func @main() -> (tensor<20xi8>, tensor<20xi8>, tensor<20xi8>) {
  %0 = "tosa.const"() <{values = dense<"0x000102030405060708090A0B0C0D0E0F10111213"> : tensor<20xi8>}> : () -> tensor<20xi8>
  %1 = "tosa.const"() <{values = dense_resource<ramp> : tensor<20xi8>}> : () -> tensor<20xi8>
  %2 = arith.constant dense<[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19]> : tensor<20xi8>
  return %0, %1, %2 : tensor<20xi8>, tensor<20xi8>, tensor<20xi8>
}
{-# dialect_resources: {builtin: {ramp: "0x04000000000102030405060708090A0B0C0D0E0F10111213"}} #-}

//--- small.mlir
// Small and uniform resources move into the text.
// RUN: tosac opt %t/small.mlir --pass-pipeline tosac-lift-weights | FileCheck %t/small.mlir --implicit-check-not=ml_program --implicit-check-not=resource
// CHECK: dense<[1, -2]> : tensor<2xi16>
// CHECK: dense<7> : tensor<20xi8>
// CHECK: dense<[true, false, true]> : tensor<3xi1>
func.func @main() -> (tensor<2xi16>, tensor<20xi8>, tensor<3xi1>) {
  %0 = "tosa.const"() <{values = dense_resource<pair> : tensor<2xi16>}> : () -> tensor<2xi16>
  %1 = "tosa.const"() <{values = dense_resource<sevens> : tensor<20xi8>}> : () -> tensor<20xi8>
  %2 = "tosa.const"() <{values = dense_resource<flags> : tensor<3xi1>}> : () -> tensor<3xi1>
  return %0, %1, %2 : tensor<2xi16>, tensor<20xi8>, tensor<3xi1>
}
{-#
  dialect_resources: {
    builtin: {
      pair: "0x040000000100FEFF",
      sevens: "0x040000000707070707070707070707070707070707070707",
      flags: "0x04000000010001"
    }
  }
#-}

//--- single.mlir
// MLIR's verifiers read zero points and shifts, and would abort on a resource.
// RUN: tosac %t/single.mlir --emit tosa | FileCheck %t/single.mlir
// RUN: grep -v '^{-#' %t/single.mlir | exits 1 tosac - | FileCheck %t/single.mlir --check-prefix=ELIDED
// CHECK: dense<-3> : tensor<1xi8>
// CHECK: dense<true> : tensor<i1>
!one = tensor<1xi8>
func.func @main(%x: tensor<2xi8>) -> (tensor<2xi8>, tensor<i1>) {
  // ELIDED: :[[@LINE+1]]:49: error: invalid: the file has no data for the resource 'zero'
  %0 = "tosa.const"() <{values = dense_resource<zero> : !one}> : () -> !one
  %1 = tosa.negate %x, %0, %0 : (tensor<2xi8>, !one, !one) -> tensor<2xi8>
  %2 = arith.constant dense_resource<flag> : tensor<i1>
  return %1, %2 : tensor<2xi8>, tensor<i1>
}
{-# dialect_resources: {builtin: {zero: "0x01000000FD", flag: "0x0100000002"}} #-}
