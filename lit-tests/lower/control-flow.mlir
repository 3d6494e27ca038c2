// Loops and branches become scf, and their regions may use outer values.
// RUN: tosac opt %s --pass-pipeline tosac-lower-pipeline | FileCheck %s
// RUN: tosac %s --emit gpu | FileCheck %s --check-prefix=HOST
// CHECK: scf.while
// CHECK: arith.cmpf ogt
// CHECK: scf.condition
// CHECK: } do {
// CHECK: scf.if
// CHECK: math.exp
// CHECK: } else {
// CHECK: math.log
// HOST: func.func @main
// HOST: scf.while
// HOST: gpu.launch_func
// HOST: scf.condition
// HOST: scf.if
// HOST: gpu.launch_func
// HOST: } else {
// HOST: gpu.launch_func
func.func @main(%start: tensor<f32>, %limit: tensor<f32>, %grows: tensor<i1>) -> tensor<f32> {
  %0 = tosa.while_loop (%x = %start) : (tensor<f32>) -> tensor<f32> {
    %goes_on = tosa.greater %limit, %x : (tensor<f32>, tensor<f32>) -> tensor<i1>
    tosa.yield %goes_on : tensor<i1>
  } do {
  ^bb0(%x: tensor<f32>):
    %next = tosa.cond_if %grows : tensor<i1> -> tensor<f32> {
      %1 = tosa.exp %x : (tensor<f32>) -> tensor<f32>
      tosa.yield %1 : tensor<f32>
    } else {
      %1 = tosa.log %x : (tensor<f32>) -> tensor<f32>
      tosa.yield %1 : tensor<f32>
    }
    tosa.yield %next : tensor<f32>
  }
  return %0 : tensor<f32>
}
