// Atomics would make the order of the sum, and so its bits, differ between runs.
// RUN: split-file %s %t

//--- short-rows.mlir
// RUN: tosac %t/short-rows.mlir --emit gpu | FileCheck %t/short-rows.mlir --implicit-check-not=gpu.barrier
// RUN: tosac %t/short-rows.mlir | FileCheck %t/short-rows.mlir --check-prefix=PTX
// CHECK: gpu.shuffle xor
// PTX: shfl.sync.bfly
func.func @main(%x: tensor<4096x64xf32>) -> tensor<4096x1xf32> {
  %0 = tosa.reduce_sum %x {axis = 1 : i32} : (tensor<4096x64xf32>) -> tensor<4096x1xf32>
  return %0 : tensor<4096x1xf32>
}

//--- long-rows.mlir
// RUN: tosac %t/long-rows.mlir | FileCheck %t/long-rows.mlir --implicit-check-not=atom. --implicit-check-not=red.global
// CHECK: shfl.sync.bfly
// CHECK: st.shared
// CHECK: {{bar(rier)?}}.sync
// CHECK: ld.shared
func.func @main(%x: tensor<256x16384xf32>) -> tensor<256x1xf32> {
  %0 = tosa.reduce_sum %x {axis = 1 : i32} : (tensor<256x16384xf32>) -> tensor<256x1xf32>
  return %0 : tensor<256x1xf32>
}
