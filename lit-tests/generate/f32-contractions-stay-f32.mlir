// They are tiled through shared memory, but never rounded to TF32 or f16 for the tensor cores.
// RUN: split-file %s %t

//--- f32.mlir
// RUN: tosac %t/f32.mlir --arch sm_90 | FileCheck %t/f32.mlir --implicit-check-not=mma. --implicit-check-not=tf32
// CHECK-DAG: ld.shared
// CHECK-DAG: fma.rn.f32
func.func @main(%a: tensor<1x256x256xf32>, %b: tensor<1x256x256xf32>) -> tensor<1x256x256xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %0 = tosa.matmul %a, %b, %zero, %zero
      : (tensor<1x256x256xf32>, tensor<1x256x256xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x256x256xf32>
  return %0 : tensor<1x256x256xf32>
}

//--- one-operand-widened.mlir
// RUN: tosac %t/one-operand-widened.mlir | FileCheck %t/one-operand-widened.mlir --implicit-check-not=mma.
// CHECK: fma.rn.f32
func.func @main(%a: tensor<1x64x64xf32>, %b: tensor<1x64x64xf16>) -> tensor<1x64x64xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %b32 = tosa.cast %b : (tensor<1x64x64xf16>) -> tensor<1x64x64xf32>
  %0 = tosa.matmul %a, %b32, %zero, %zero
      : (tensor<1x64x64xf32>, tensor<1x64x64xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x64x64xf32>
  return %0 : tensor<1x64x64xf32>
}
