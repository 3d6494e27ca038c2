// A guard on the design: a kernel from each generator converts to SPIR-V with upstream's passes
// alone. sm_75 has no asynchronous copies, so its kernels of f32 are portable.

// REQUIRES: spirv-val
// RUN: split-file %s %t

// DEFINE: %{name} =
// DEFINE: %{convert} = tosac %t/%{name}.mlir --arch sm_75 --emit gpu > %t/gpu.mlir \
// DEFINE:   && FileCheck %t/%{name}.mlir < %t/gpu.mlir \
// DEFINE:   && sed 's/known_block_size = array<i32: \([0-9, ]*\)>/spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [\1]>/' %t/gpu.mlir \
// DEFINE:   | mlir-opt --pass-pipeline='builtin.module( \
// DEFINE:       spirv-attach-target{ver=v1.3 client_api=Vulkan caps=Shader,GroupNonUniform,GroupNonUniformShuffle}, \
// DEFINE:       gpu.module(convert-math-to-spirv), convert-gpu-to-spirv, \
// DEFINE:       spirv.module(spirv-lower-abi-attrs, spirv-update-vce))' \
// DEFINE:   | sed -n '/^  spirv.module/,/^  }/p' \
// DEFINE:   | mlir-translate --no-implicit-module --serialize-spirv -o %t/%{name}.spv \
// DEFINE:   && spirv-val --target-env vulkan1.1 %t/%{name}.spv

// REDEFINE: %{name} = map
// RUN: %{convert}
// REDEFINE: %{name} = transpose
// RUN: %{convert}
// REDEFINE: %{name} = reduce
// RUN: %{convert}
// REDEFINE: %{name} = scatter
// RUN: %{convert}
// REDEFINE: %{name} = contract
// RUN: %{convert}

//--- map.mlir
// CHECK: tosac.schedule = "map, 4 wide
func.func @main(%x: tensor<100x64xf32>, %y: tensor<1x64xf32>) -> tensor<100x64xf32> {
  %sum = tosa.add %x, %y : (tensor<100x64xf32>, tensor<1x64xf32>) -> tensor<100x64xf32>
  %r = tosa.tanh %sum : (tensor<100x64xf32>) -> tensor<100x64xf32>
  return %r : tensor<100x64xf32>
}

//--- transpose.mlir
// CHECK: tosac.schedule = "map, {{.*}} transposing
func.func @main(%x: tensor<100x64xf32>) -> tensor<64x100xf32> {
  %r = tosa.transpose %x {perms = array<i32: 1, 0>} : (tensor<100x64xf32>) -> tensor<64x100xf32>
  return %r : tensor<64x100xf32>
}

//--- reduce.mlir
// CHECK: tosac.schedule = "reduce
// CHECK: gpu.shuffle
// CHECK: gpu.barrier
func.func @main(%x: tensor<8x1000xf32>) -> (tensor<8x1000xf32>, tensor<8x1xf32>) {
  %max = tosa.reduce_max %x {axis = 1 : i32} : (tensor<8x1000xf32>) -> tensor<8x1xf32>
  %off = tosa.sub %x, %max : (tensor<8x1000xf32>, tensor<8x1xf32>) -> tensor<8x1000xf32>
  %exp = tosa.exp %off : (tensor<8x1000xf32>) -> tensor<8x1000xf32>
  %sum = tosa.reduce_sum %exp {axis = 1 : i32} : (tensor<8x1000xf32>) -> tensor<8x1xf32>
  return %exp, %sum : tensor<8x1000xf32>, tensor<8x1xf32>
}

//--- contract.mlir
// CHECK: tosac.schedule = "contract
func.func @main(%x: tensor<1x9x9x16xf32>, %w: tensor<24x3x3x16xf32>, %b: tensor<24xf32>) -> tensor<1x9x9x24xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %r = tosa.conv2d %x, %w, %b, %zero, %zero
    {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>}
    : (tensor<1x9x9x16xf32>, tensor<24x3x3x16xf32>, tensor<24xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x9x9x24xf32>
  return %r : tensor<1x9x9x24xf32>
}

//--- scatter.mlir
// CHECK: tosac.schedule = "update
func.func @main(%values: tensor<1x64x8xf32>, %at: tensor<1x3xi32>, %new: tensor<1x3x8xf32>) -> tensor<1x64x8xf32> {
  %r = tosa.scatter %values, %at, %new : (tensor<1x64x8xf32>, tensor<1x3xi32>, tensor<1x3x8xf32>) -> tensor<1x64x8xf32>
  return %r : tensor<1x64x8xf32>
}
