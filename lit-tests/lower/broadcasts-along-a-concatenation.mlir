// The length of a KV cache with its new keys may be 0 or 1. Still torch-mlir's `n == 1 ? 0 : i` is `i`.
// RUN: tosac %s --emit linalg | FileCheck %s
// CHECK: linalg.generic
// CHECK: linalg.yield
// CHECK-NOT: tensor.extract
// CHECK-NOT: arith.muli
// CHECK: return
func.func @main(%past: tensor<?xf32>, %new: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %keys = tensor.concat dim(0) %past, %new : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %before = tensor.dim %past, %c0 : tensor<?xf32>
  %added = tensor.dim %new, %c0 : tensor<?xf32>
  %length = arith.addi %before, %added : index
  %empty = tensor.empty(%length) : tensor<?xf32>
  %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%empty : tensor<?xf32>) {
  ^bb0(%out: f32):
    %i = linalg.index 0 : index
    %single = arith.cmpi eq, %length, %c1 : index
    %at = arith.select %single, %c0, %i : index
    %value = tensor.extract %keys[%at] : tensor<?xf32>
    linalg.yield %value : f32
  } -> tensor<?xf32>
  return %0 : tensor<?xf32>
}
