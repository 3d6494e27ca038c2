// RUN: split-file %s %t

//--- large.mlir
// Only the row's start in the table takes 64 bits.
// RUN: tosac %t/large.mlir --emit gpu | FileCheck %t/large.mlir
// RUN: tosac %t/large.mlir --target cuda | FileCheck %t/large.mlir --check-prefix=CUDA
// RUN: exits 1 tosac %t/large.mlir --target spirv --emit gpu | FileCheck %t/large.mlir --check-prefix=SPIRV
// CHECK: gpu.func
// CHECK: %[[BASE:.+]] = arith.muli {{.*}} : i64
// CHECK: %[[COLUMN:.+]] = arith.extsi {{.*}} : i32 to i64
// CHECK: %[[SUM:.+]] = arith.addi %[[BASE]], %[[COLUMN]] overflow<nsw> : i64
// CHECK: arith.index_cast %[[SUM]] : i64 to index
// CHECK-NOT: i64
// CHECK: memref.store
// CUDA: const i64 in1_offset = i64({{.*}}) * i64(4096)
// CUDA-NEXT: + i64(thread_id * 8 + (group_id & 1) * 2048);
// SPIRV: large.mlir:[[@LINE+1]]:1: error: over a limit: tensor<1x16000000x4096xf16> has more than {{[0-9]+}} elements, which vulkan1.2 cannot index
func.func @main(%table: tensor<1x16000000x4096xf16>, %rows: tensor<1x8xi32>) -> tensor<1x8x4096xf16> {
  %0 = tosa.gather %table, %rows : (tensor<1x16000000x4096xf16>, tensor<1x8xi32>) -> tensor<1x8x4096xf16>
  return %0 : tensor<1x8x4096xf16>
}

//--- ordinary.mlir
// RUN: tosac %t/ordinary.mlir --dim 0:1=500000 --emit gpu | FileCheck %t/ordinary.mlir --implicit-check-not=i64
// RUN: tosac %t/ordinary.mlir --emit gpu | FileCheck %t/ordinary.mlir --implicit-check-not=i64
// RUN: tosac %t/ordinary.mlir --large-tensors --emit gpu | FileCheck %t/ordinary.mlir --check-prefix=LARGE
// CHECK: memref.store
// LARGE: i64 to index
func.func @main(%table: tensor<1x?x4096xf16>, %rows: tensor<1x8xi32>) -> tensor<1x8x4096xf16> {
  %0 = tosa.gather %table, %rows : (tensor<1x?x4096xf16>, tensor<1x8xi32>) -> tensor<1x8x4096xf16>
  return %0 : tensor<1x8x4096xf16>
}

//--- positions.mlir
// RUN: exits 1 tosac %t/positions.mlir | FileCheck %t/positions.mlir
func.func @main(%x: tensor<3000000000xi8>) -> tensor<i32> {
  // CHECK: positions.mlir:[[@LINE+1]]:8: error: over a limit: 'tosa.argmax' has positions as values, which do not fit 32 bits
  %0 = tosa.argmax %x {axis = 0 : i32} : (tensor<3000000000xi8>) -> tensor<i32>
  return %0 : tensor<i32>
}
