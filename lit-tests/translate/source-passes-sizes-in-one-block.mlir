// RUN: tosac %s --target cuda | FileCheck %s --check-prefixes=CHECK,C
// RUN: tosac %s --target hip | FileCheck %s --check-prefixes=CHECK,C
// RUN: tosac %s --target metal | FileCheck %s --check-prefixes=CHECK,METAL

// CHECK: // Math mode: safe.
// METAL: #pragma METAL fp math_mode(safe)
// METAL-NEXT: #pragma METAL fp contract(off)
// CHECK-NOT: shuffle
// CHECK-NOT: shared_memory
// CHECK: struct tanh_0_sizes {
// CHECK-NEXT: int {{.*}};  // {{.*}}arg0[0]
// CHECK: // tanh_0: map, 4 wide.
// CHECK-NEXT: // Launch {{.*}} workgroups of 256 threads.
// CHECK-NEXT: // From tosa.tanh [[@LINE+11]]:8.

// C: const float* __restrict__ input,  // tensor<?x8xf32>
// C-NEXT: {{^ *}}float* __restrict__ output,
// C-NEXT: const tanh_0_sizes sizes) {

// METAL: device float const* input {{\[\[}}buffer(0)]],  // tensor<?x8xf32>
// METAL-NEXT: device float* output {{\[\[}}buffer(1)]],
// METAL-NEXT: constant tanh_0_sizes const* sizes {{\[\[}}buffer(2)]],

func.func @main(%x: tensor<?x8xf32>) -> tensor<?x8xf32> {
  %y = tosa.tanh %x : (tensor<?x8xf32>) -> tensor<?x8xf32>
  return %y : tensor<?x8xf32>
}
