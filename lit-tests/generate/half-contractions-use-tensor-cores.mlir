// RUN: split-file %s %t

//--- f16.mlir
// RUN: tosac %t/f16.mlir --emit gpu | FileCheck %t/f16.mlir --check-prefix=GPU
// RUN: tosac %t/f16.mlir --arch sm_80 | FileCheck %t/f16.mlir
// RUN: tosac %t/f16.mlir --arch sm_86 | FileCheck %t/f16.mlir
// RUN: tosac %t/f16.mlir --arch sm_89 | FileCheck %t/f16.mlir
// RUN: tosac %t/f16.mlir --arch sm_90 | FileCheck %t/f16.mlir
// RUN: tosac %t/f16.mlir --arch sm_75 | FileCheck %t/f16.mlir --check-prefix=SM75 \
// RUN:   --implicit-check-not=cp.async
// GPU: tosac.schedule = "contract, {{.*}}MMA
// CHECK-DAG: cp.async.{{c[ag]}}.shared.global {{.*}}, 16
// CHECK-DAG: cp.async.wait_group
// CHECK-DAG: ldmatrix.sync.aligned
// CHECK-DAG: mma.sync.aligned.{{.*}}.f32.f16.f16.f32
// SM75: mma.sync.aligned.m16n8k8.{{.*}}.f32.f16.f16.f32
func.func @main(%a: tensor<1x256x256xf16>, %b: tensor<1x256x256xf16>) -> tensor<1x256x256xf16> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf16>}> : () -> tensor<1xf16>
  %0 = tosa.matmul %a, %b, %zero, %zero
      : (tensor<1x256x256xf16>, tensor<1x256x256xf16>, tensor<1xf16>, tensor<1xf16>) -> tensor<1x256x256xf16>
  return %0 : tensor<1x256x256xf16>
}

//--- widened-bf16.mlir
// torch-mlir widens the operands of a half-precision layer. The sizes fit no tile.
// RUN: tosac %t/widened-bf16.mlir | FileCheck %t/widened-bf16.mlir --implicit-check-not=.entry
// CHECK: .entry
// CHECK: mma.sync.aligned.{{.*}}.f32.bf16.bf16.f32
func.func @main(%a: tensor<1x50x70xbf16>, %b: tensor<1x70x90xbf16>) -> tensor<1x50x90xbf16> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %a32 = tosa.cast %a : (tensor<1x50x70xbf16>) -> tensor<1x50x70xf32>
  %b32 = tosa.cast %b : (tensor<1x70x90xbf16>) -> tensor<1x70x90xf32>
  %0 = tosa.matmul %a32, %b32, %zero, %zero
      : (tensor<1x50x70xf32>, tensor<1x70x90xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x50x90xf32>
  %1 = tosa.cast %0 : (tensor<1x50x90xf32>) -> tensor<1x50x90xbf16>
  return %1 : tensor<1x50x90xbf16>
}

//--- convolution.mlir
// RUN: tosac %t/convolution.mlir | FileCheck %t/convolution.mlir --implicit-check-not=.entry
// CHECK: .entry
// CHECK: mma.sync.aligned.{{.*}}.f32.f16.f16.f32
func.func @main(%x: tensor<1x16x16x32xf16>, %w: tensor<32x3x3x32xf16>, %bias: tensor<32xf16>) -> tensor<1x16x16x32xf16> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf16>}> : () -> tensor<1xf16>
  %0 = tosa.conv2d %x, %w, %bias, %zero, %zero {acc_type = f32, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (tensor<1x16x16x32xf16>, tensor<32x3x3x32xf16>, tensor<32xf16>, tensor<1xf16>, tensor<1xf16>) -> tensor<1x16x16x32xf16>
  return %0 : tensor<1x16x16x32xf16>
}
