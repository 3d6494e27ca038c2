// RUN: tosac %s --emit gpu | FileCheck %s --implicit-check-not=gpu.launch_func --implicit-check-not=memref.copy
// CHECK: tosac.schedule = "map
// CHECK: gpu.launch_func
func.func @main(%x: tensor<8x6xf32>, %y: tensor<6x4xf32>) -> tensor<64xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %start = tosa.const_shape {values = dense<[1, 2]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %size = tosa.const_shape {values = dense<[4, 8]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %padding = tosa.const_shape {values = dense<[2, 2, 0, 0]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %flat = tosa.const_shape {values = dense<[64]> : tensor<1xindex>} : () -> !tosa.shape<1>
  %0 = tosa.transpose %x {perms = array<i32: 1, 0>} : (tensor<8x6xf32>) -> tensor<6x8xf32>
  %1 = tosa.tanh %0 : (tensor<6x8xf32>) -> tensor<6x8xf32>
  %2 = tosa.concat %1, %y {axis = 1 : i32} : (tensor<6x8xf32>, tensor<6x4xf32>) -> tensor<6x12xf32>
  %3 = tosa.slice %2, %start, %size : (tensor<6x12xf32>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<4x8xf32>
  %4 = tosa.pad %3, %padding, %zero : (tensor<4x8xf32>, !tosa.shape<4>, tensor<1xf32>) -> tensor<8x8xf32>
  %5 = tosa.reshape %4, %flat : (tensor<8x8xf32>, !tosa.shape<1>) -> tensor<64xf32>
  %6 = tosa.exp %5 : (tensor<64xf32>) -> tensor<64xf32>
  return %6 : tensor<64xf32>
}
