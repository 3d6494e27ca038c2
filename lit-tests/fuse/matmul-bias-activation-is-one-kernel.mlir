// RUN: tosac %s --emit gpu | FileCheck %s --implicit-check-not=gpu.launch_func --implicit-check-not=memref.copy
// CHECK: tosac.schedule = "contract
// CHECK: gpu.launch_func
func.func @main(%x: tensor<50x70xf32>, %w: tensor<1x70x90xf32>, %bias: tensor<1x90xf32>) -> tensor<50x90xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %batched = tosa.const_shape {values = dense<[1, 50, 70]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %flat = tosa.const_shape {values = dense<[50, 90]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %0 = tosa.reshape %x, %batched : (tensor<50x70xf32>, !tosa.shape<3>) -> tensor<1x50x70xf32>
  %1 = tosa.matmul %0, %w, %zero, %zero
      : (tensor<1x50x70xf32>, tensor<1x70x90xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x50x90xf32>
  %2 = tosa.reshape %1, %flat : (tensor<1x50x90xf32>, !tosa.shape<2>) -> tensor<50x90xf32>
  %3 = tosa.add %2, %bias : (tensor<50x90xf32>, tensor<1x90xf32>) -> tensor<50x90xf32>
  %gate = tosa.sigmoid %3 : (tensor<50x90xf32>) -> tensor<50x90xf32>
  %y = tosa.mul %3, %gate, %shift : (tensor<50x90xf32>, tensor<50x90xf32>, tensor<1xi8>) -> tensor<50x90xf32>
  return %y : tensor<50x90xf32>
}
