// A step on the way to an index may outgrow 32 bits too, which a shader cannot follow.
// RUN: tosac %s --emit gpu | FileCheck %s --check-prefix=LONG
// RUN: exits 1 tosac %s --target spirv --emit gpu | FileCheck %s
// LONG: arith.divui {{.*}} : i64
func.func @main(%x: tensor<2000000000xi8>) -> tensor<200xi8> {
  %empty = tensor.empty() : tensor<200xi8>
  // CHECK: limits-indices-to-32-bits.mlir:[[@LINE+1]]:8: error: over a limit: an index of this operation does not fit 32 bits
  %0 = linalg.generic {
      indexing_maps = [affine_map<(i) -> ((i * 100000001) floordiv 13)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]} ins(%x : tensor<2000000000xi8>) outs(%empty : tensor<200xi8>) {
  ^bb0(%in: i8, %out: i8):
    linalg.yield %in : i8
  } -> tensor<200xi8>
  return %0 : tensor<200xi8>
}
