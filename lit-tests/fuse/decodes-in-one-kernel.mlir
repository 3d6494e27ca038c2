// RUN: tosac %s --emit fused | FileCheck %s --implicit-check-not=tosac.generator

// The norm, the unpacking of the bytes, the product, and the write of one row of the cache.
// CHECK:      func.func @main(%[[X:.*]]: tensor<1x1x64xf32>, %[[W:.*]]: tensor<1x64x32xi8>, %[[CACHE:.*]]: tensor<1x8x32xf32>,
// CHECK-NOT:    linalg.generic
// CHECK:        call @{{.*}}(%[[X]], %[[W]], %[[CACHE]], %{{.*}})
// CHECK:      func.func private {{.*}} {tosac.generator = "reduce"}
// CHECK:        arith.maximumf
// CHECK-NOT:    arith.sitofp
// CHECK:        arith.bitcast
// CHECK:        scf.execute_region
func.func @main(%x: tensor<1x1x64xf32>, %w: tensor<1x64x32xi8>, %cache: tensor<1x8x32xf32>, %place: tensor<i32>) -> tensor<1x8x32xf32> {
  %number = tensor.extract %place[] : tensor<i32>
  %at = arith.index_cast %number : i32 to index
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %most = tosa.reduce_max %x {axis = 2 : i32} : (tensor<1x1x64xf32>) -> tensor<1x1x1xf32>
  %lowered = tosa.sub %x, %most : (tensor<1x1x64xf32>, tensor<1x1x1xf32>) -> tensor<1x1x64xf32>
  %wide = tosa.cast %w : (tensor<1x64x32xi8>) -> tensor<1x64x32xf32>
  %row = tosa.matmul %lowered, %wide, %zero, %zero : (tensor<1x1x64xf32>, tensor<1x64x32xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x1x32xf32>
  %new = tensor.insert_slice %row into %cache[0, %at, 0] [1, 1, 32] [1, 1, 1] : tensor<1x1x32xf32> into tensor<1x8x32xf32>
  return %new : tensor<1x8x32xf32>
}
