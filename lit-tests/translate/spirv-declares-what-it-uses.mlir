// RUN: tosac %s --target spirv --entry words | FileCheck %s --implicit-check-not=Int64 --implicit-check-not=GroupNonUniform --implicit-check-not=BitAccess
// CHECK: // add_0.spv
// CHECK: workgroup_size
func.func @words(%x: tensor<8xi32>) -> tensor<8xi32> {
  %y = tosa.add %x, %x : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
  return %y : tensor<8xi32>
}

// RUN: tosac %s --target spirv --entry bytes | FileCheck %s --check-prefix=BYTES
// RUN: tosac %s --target wgsl --entry bytes | FileCheck %s --check-prefix=ATOMIC
// BYTES: StorageBuffer8BitAccess
// ATOMIC: atomicOr(
func.func @bytes(%x: tensor<7xi32>) -> tensor<7xi8> {
  %y = tosa.cast %x : (tensor<7xi32>) -> tensor<7xi8>
  return %y : tensor<7xi8>
}

// RUN: tosac %s --target spirv --entry wide | FileCheck %s --check-prefix=WIDE
// RUN: exits 1 tosac %s --target spirv --arch vulkan1.1 --entry wide | FileCheck %s --check-prefix=REFUSED
// WIDE: Float64
func.func @wide(%x: tensor<4xf32>) -> tensor<4xf64> {
  // REFUSED: .mlir:[[@LINE+1]]:8: error: unsupported: f64, which vulkan1.1 does not have
  %y = tosa.cast %x : (tensor<4xf32>) -> tensor<4xf64>
  return %y : tensor<4xf64>
}

// RUN: exits 2 tosac %s --target spirv --entry words --specialize 0:0 | FileCheck %s --check-prefix=FIXED
// RUN: exits 2 tosac %s --target wgsl --entry words --specialize 0:0 | FileCheck %s --check-prefix=PORTABLE
// FIXED: cannot specialize axis 0 of argument 0: it is always 8
// PORTABLE: specialization constants need the target spirv
