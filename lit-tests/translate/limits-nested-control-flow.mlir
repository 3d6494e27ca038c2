// RUN: exits 1 tosac %s | FileCheck %s
func.func @main(%c: tensor<i1>, %x: tensor<f32>) -> tensor<f32> {
  %r0 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r1 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r2 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r3 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r4 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r5 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r6 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r7 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r8 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r9 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r10 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r11 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r12 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r13 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r14 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r15 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r16 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r17 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r18 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r19 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r20 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r21 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r22 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r23 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r24 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r25 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r26 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r27 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r28 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r29 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r30 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  %r31 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  // CHECK: limits-nested-control-flow.mlir:[[@LINE+1]]:10: error: over a limit: loops and branches are nested more than 32 deep
  %r32 = tosa.cond_if %c : tensor<i1> -> tensor<f32> {
  tosa.yield %x : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r32 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r31 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r30 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r29 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r28 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r27 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r26 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r25 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r24 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r23 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r22 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r21 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r20 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r19 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r18 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r17 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r16 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r15 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r14 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r13 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r12 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r11 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r10 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r9 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r8 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r7 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r6 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r5 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r4 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r3 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r2 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  tosa.yield %r1 : tensor<f32> } else { tosa.yield %x : tensor<f32> }
  return %r0 : tensor<f32>
}
