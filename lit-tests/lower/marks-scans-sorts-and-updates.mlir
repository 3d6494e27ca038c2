// Stock MLIR accepts these operations as they are written, and the plain meaning that each becomes.
// RUN: mlir-opt %s -o /dev/null
// RUN: tosac %s --emit linalg | mlir-opt | FileCheck %s --implicit-check-not=tosa.custom --implicit-check-not=@least

func.func private @least(%a: tensor<f32>, %b: tensor<f32>) -> tensor<f32> {
  %0 = tosa.minimum %a, %b : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}

func.func @main(%x: tensor<4x8xf32>, %at: tensor<8xi32>) -> (tensor<4x8xf32>, tensor<4x3xi64>, tensor<4x8xf32>, tensor<1x8xf32>) {
  // CHECK: scf.execute_region
  // CHECK: iterator_types = ["parallel", "parallel", "reduction"]
  // CHECK: arith.cmpi sge
  // CHECK: arith.addf
  // CHECK: tosac.operation = {axis = 1 : i64, name = "scan"}
  %0 = tosa.custom %x {domain_name = "tosac", operator_name = "scan", implementation_attrs = "axis=1 combiner=add"} : (tensor<4x8xf32>) -> tensor<4x8xf32>

  // CHECK: scf.execute_region -> tensor<4x3xi64>
  // CHECK: tosac.operation = {axis = 1 : i64, descending, name = "sort"}
  %1:2 = tosa.custom %x {domain_name = "tosac", operator_name = "sort", implementation_attrs = "axis=1 k=3 descending"} : (tensor<4x8xf32>) -> (tensor<4x3xf32>, tensor<4x3xi64>)

  // CHECK: arith.maximumf
  // CHECK: tosac.operation = {axis = 1 : i64, combiner = "arith.maximumf", name = "update"}
  %2 = tosa.custom %x, %at, %0 {domain_name = "tosac", operator_name = "update", implementation_attrs = "axis=1 combiner=max"} : (tensor<4x8xf32>, tensor<8xi32>, tensor<4x8xf32>) -> tensor<4x8xf32>

  // CHECK: arith.minimumf
  // CHECK: tosac.operation = {name = "reduce"}
  %far = arith.constant dense<0x7F800000> : tensor<f32>
  %3 = tosa.custom %x, %far {domain_name = "tosac", operator_name = "reduce", implementation_attrs = "axis=0", tosac.combiner = @least} : (tensor<4x8xf32>, tensor<f32>) -> tensor<1x8xf32>
  return %0, %1#1, %2, %3 : tensor<4x8xf32>, tensor<4x3xi64>, tensor<4x8xf32>, tensor<1x8xf32>
}
