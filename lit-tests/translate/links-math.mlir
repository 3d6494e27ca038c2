// RUN: split-file %s %t

//--- only-what-is-used.mlir
// RUN: tosac opt %t/only-what-is-used.mlir --pass-pipeline tosac-link-math | FileCheck %t/only-what-is-used.mlir --implicit-check-not=math.exp --implicit-check-not=@tosac_sin
// CHECK: gpu.func @kernel
// CHECK-COUNT-2: func.call @tosac_exp_f32(
// CHECK: llvm.call_intrinsic "llvm.sqrt"
// CHECK: func.func {{.*}}@tosac_exp_f32({{.*}}#llvm.linkage<internal>
gpu.module @kernels {
  gpu.func @kernel(%x: f32) kernel {
    %0 = math.exp %x : f32
    %1 = math.exp %0 : f32
    %2 = math.sqrt %1 : f32
    gpu.return
  }
}

//--- missing.mlir
// RUN: exits 1 tosac opt %t/missing.mlir --pass-pipeline tosac-link-math | FileCheck %t/missing.mlir
gpu.module @kernels {
  gpu.func @kernel(%x: f16) kernel {
    // CHECK: missing.mlir:[[@LINE+1]]:10: error: unsupported: the math function tosac_exp_f16
    %0 = math.exp %x : f16
    gpu.return
  }
}
