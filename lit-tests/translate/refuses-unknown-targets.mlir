// RUN: exits 2 tosac %s --target fortran | FileCheck %s --check-prefix=TARGET
// TARGET: error: {{.*}}'fortran'
// TARGET: ptx, cuda, hip, metal, spirv, wgsl, glsl, hlsl

// RUN: exits 2 tosac %s --arch gfx942 | FileCheck %s --check-prefix=ARCH
// ARCH: error: ptx has no architecture 'gfx942'; choose one of sm_75, sm_80, sm_86, sm_89, sm_90, sm_90a, sm_100, sm_120

// RUN: exits 2 tosac %s --emit llvm | FileCheck %s --check-prefix=STAGE
// STAGE: error: {{.*}}'llvm'
// STAGE: tosa, linalg, fused, gpu
func.func @main() { return }
