// RUN: tosac %s --emit gpu --arch sm_90a | mlir-opt | FileCheck %s
// RUN: tosac %s --arch sm_90a | FileCheck %s --check-prefix=PTX
// CHECK: gpu.func @matmul_0{{.*}}tosac.tensor_maps = [{binding = 0{{.*}}binding = 1
// PTX: .extern .shared .align 1024
// PTX-COUNT-2: .param .align 64 .b8 {{.*}}[128]
// PTX-DAG: cp.async.bulk.tensor.3d
// PTX-DAG: wgmma.mma_async
func.func @main(%x: tensor<1x128x256xf16>, %y: tensor<1x256x64xf16>) -> tensor<1x128x64xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf16>}> : () -> tensor<1xf16>
  %result = tosa.matmul %x, %y, %zero, %zero : (tensor<1x128x256xf16>, tensor<1x256x64xf16>, tensor<1xf16>, tensor<1xf16>) -> tensor<1x128x64xf32>
  return %result : tensor<1x128x64xf32>
}
