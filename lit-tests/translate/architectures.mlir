// RUN: tosac %s | FileCheck %s -DARCH=sm_80 -DISA=7.0
// RUN: tosac %s --target ptx --arch sm_75 | FileCheck %s -DARCH=sm_75 -DISA=7.0
// RUN: tosac %s --target ptx --arch sm_80 | FileCheck %s -DARCH=sm_80 -DISA=7.0
// RUN: tosac %s --target ptx --arch sm_86 | FileCheck %s -DARCH=sm_86 -DISA=7.1
// RUN: tosac %s --target ptx --arch sm_89 | FileCheck %s -DARCH=sm_89 -DISA=7.8
// RUN: tosac %s --target ptx --arch sm_90 | FileCheck %s -DARCH=sm_90 -DISA=7.8
// RUN: tosac %s --target ptx --arch sm_90a | FileCheck %s -DARCH=sm_90a -DISA=8.0
// RUN: tosac %s --target ptx --arch sm_100 | FileCheck %s -DARCH=sm_100 -DISA=8.6
// RUN: tosac %s --target ptx --arch sm_120 | FileCheck %s -DARCH=sm_120 -DISA=8.7
// CHECK: // Compiled by tosac for [[ARCH]].
// CHECK-NEXT: // [[KERNEL:[^:]+]]: map, {{.*}}; [[THREADS:[0-9]+]] threads, 0 bytes of dynamic shared memory
// CHECK: .version [[ISA]]
// CHECK-NEXT: .target [[ARCH]]{{$}}
// CHECK: .visible .entry [[KERNEL]](
// CHECK: .maxntid [[THREADS]], 1, 1
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = tosa.abs %x : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
