// The fuse passes read only the forms that lowering writes, and what canonicalize makes of them.
// RUN: split-file %s %t

//--- two-results.mlir
// RUN: exits 1 tosac opt %t/two-results.mlir --pass-pipeline tosac-simplify | FileCheck %t/two-results.mlir
#same = affine_map<(i) -> (i)>
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK: two-results.mlir:[[@LINE+1]]:10: error: unsupported: this form of linalg.generic
  %0:2 = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]}
      outs(%x, %x : tensor<4xf32>, tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    linalg.yield %b, %a : f32, f32
  } -> (tensor<4xf32>, tensor<4xf32>)
  return %0#0 : tensor<4xf32>
}

//--- scalar-condition.mlir
// RUN: exits 1 tosac opt %t/scalar-condition.mlir --pass-pipeline tosac-simplify | FileCheck %t/scalar-condition.mlir
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %any = ub.poison : i1
  // CHECK: scalar-condition.mlir:[[@LINE+1]]:8: error: unsupported: this form of condition
  %0 = arith.select %any, %x, %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}
