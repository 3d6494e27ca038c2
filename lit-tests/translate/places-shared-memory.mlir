// RUN: split-file %s %t

//--- by-lifetime.mlir
// Buffers start on a line of banks, and %c takes the place of %a.
// RUN: tosac opt %t/by-lifetime.mlir --pass-pipeline tosac-place-shared-memory | FileCheck %t/by-lifetime.mlir --implicit-check-not=alloc
// CHECK: memref.global @tosac_shared
// CHECK: %[[BLOCK:.+]] = memref.get_global @tosac_shared
// CHECK: %[[AT:.+]] = arith.constant 0 : index
// CHECK-NEXT: memref.view %[[BLOCK]][%[[AT]]]
// CHECK: %[[AT:.+]] = arith.constant 128 : index
// CHECK-NEXT: memref.view %[[BLOCK]][%[[AT]]]
// CHECK: %[[AT:.+]] = arith.constant 0 : index
// CHECK-NEXT: memref.view %[[BLOCK]][%[[AT]]]
gpu.module @kernels {
  gpu.func @kernel() kernel {
    %a = memref.alloc() : memref<10xf32, #gpu.address_space<workgroup>>
    %b = memref.alloc() : memref<10xf32, #gpu.address_space<workgroup>>
    memref.dealloc %a : memref<10xf32, #gpu.address_space<workgroup>>
    %c = memref.alloc() : memref<20xf16, #gpu.address_space<workgroup>>
    gpu.return
  }
}

//--- sized-by-the-launch.mlir
// RUN: tosac %t/sized-by-the-launch.mlir | FileCheck %t/sized-by-the-launch.mlir
// CHECK: {{[1-9][0-9]*}} bytes of dynamic shared memory
// CHECK: .extern .shared .align 128 .b8 tosac_shared[];
func.func @main(%x: tensor<512x512xf32>) -> tensor<512x512xf32> {
  %0 = tosa.transpose %x {perms = array<i32: 1, 0>} : (tensor<512x512xf32>) -> tensor<512x512xf32>
  return %0 : tensor<512x512xf32>
}

//--- limit.mlir
// RUN: exits 1 tosac opt %t/limit.mlir --pass-pipeline tosac-place-shared-memory --arch sm_75 | FileCheck %t/limit.mlir
// RUN: tosac opt %t/limit.mlir --pass-pipeline tosac-place-shared-memory --arch sm_80 | FileCheck %t/limit.mlir --check-prefix=FITS
// FITS: memref.view {{.*}} to memref<20000xf32,
gpu.module @kernels {
  // CHECK: limit.mlir:[[@LINE+1]]:3: error: over a limit: a kernel needs 80000 bytes of shared memory, and sm_75 has 65536
  gpu.func @kernel() kernel {
    %a = memref.alloc() : memref<20000xf32, #gpu.address_space<workgroup>>
    gpu.return
  }
}
