// The compiler never makes these, but `tosac opt` takes IR written by hand.
// RUN: split-file %s %t

//--- no-kernel.mlir
// RUN: exits 1 tosac opt %t/no-kernel.mlir --pass-pipeline tosac-lower-pipeline,tosac-generate-kernels | FileCheck %t/no-kernel.mlir
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK: no-kernel.mlir:[[@LINE+1]]:8: error: invalid: an operation is in no kernel; run tosac-group-kernels first
  %0 = tosa.abs %x : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

//--- empty.mlir
// RUN: exits 1 tosac opt %t/empty.mlir --pass-pipeline tosac-generate-kernels | FileCheck %t/empty.mlir
func.func @main() { return }
// CHECK: empty.mlir:[[@LINE+1]]:1: error: invalid: a kernel function is not in the form that tosac-group-kernels gives
func.func private @kernel() attributes {tosac.generator = "map"} { return }

//--- wrong-generator.mlir
// RUN: exits 1 tosac opt %t/wrong-generator.mlir --pass-pipeline tosac-generate-kernels | FileCheck %t/wrong-generator.mlir
func.func @main() { return }
// CHECK: wrong-generator.mlir:[[@LINE+1]]:1: error: invalid: this function is no work for the contract generator
func.func private @kernel() -> tensor<4xf32> attributes {tosac.generator = "contract"} {
  %0 = arith.constant dense<1.0> : tensor<4xf32>
  return %0 : tensor<4xf32>
}

//--- own-constant.mlir
// RUN: exits 1 tosac opt %t/own-constant.mlir --pass-pipeline tosac-generate-kernels | FileCheck %t/own-constant.mlir
#same = affine_map<(i) -> (i)>
func.func @main() { return }
// CHECK: own-constant.mlir:[[@LINE+1]]:1: error: invalid: a kernel function may load only its arguments
func.func private @kernel() -> tensor<2xf32> attributes {tosac.generator = "map"} {
  %x = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %empty = tensor.empty() : tensor<2xf32>
  %0 = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]}
      ins(%x : tensor<2xf32>) outs(%empty : tensor<2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %1 = math.exp %in : f32
    linalg.yield %1 : f32
  } -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

//--- dynamic-allocation.mlir
// RUN: exits 1 tosac opt %t/dynamic-allocation.mlir --pass-pipeline tosac-plan-memory | FileCheck %t/dynamic-allocation.mlir
func.func @main(%n: index) {
  // CHECK: dynamic-allocation.mlir:[[@LINE+1]]:8: error: unsupported: this kind of memref
  %0 = memref.alloc(%n) : memref<?xi8>
  return
}
