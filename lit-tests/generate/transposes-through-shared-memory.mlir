// RUN: tosac %s --emit gpu | FileCheck %s
// CHECK: %[[TILE:.+]] = memref.alloc() {{.*}}, {{3|#gpu.address_space<workgroup>}}>
// CHECK: memref.store %{{.+}}, %[[TILE]][
// CHECK: gpu.barrier
// CHECK: memref.load %[[TILE]][
func.func @main(%x: tensor<512x1024xf32>) -> tensor<1024x512xf32> {
  %0 = tosa.transpose %x {perms = array<i32: 1, 0>} : (tensor<512x1024xf32>) -> tensor<1024x512xf32>
  return %0 : tensor<1024x512xf32>
}
