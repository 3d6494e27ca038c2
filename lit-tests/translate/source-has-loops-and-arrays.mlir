// RUN: tosac %s --target hip --arch gfx1100 > %t.first
// RUN: tosac %s --target hip --arch gfx1100 > %t.second
// RUN: diff %t.first %t.second
// RUN: FileCheck %s < %t.first

// CHECK-LABEL: void __launch_bounds__({{[0-9]+}}) matmul_0(
// CHECK: float acc[4][4] = {};
// CHECK: for (int k_step = 0; k_step < {{[0-9]+}}; ++k_step) {
// CHECK: for (int k = 0; k < 4; ++k) acc[j][k] = fmaf(a[j][i], b[i][k], acc[j][k]);

// CHECK-LABEL: void __launch_bounds__(128) softmax_1(
// CHECK: float row_max = -infinity();
// CHECK: #pragma unroll
// CHECK: const float other = __shfl_xor(row_max, 1 << i);
// CHECK-NEXT: row_max = max_or_nan(row_max, other);
// CHECK: row_sum += other;
func.func @main(%a: tensor<1x64x64xf32>, %b: tensor<1x64x64xf32>) -> tensor<1x64x64xf32> {
  %zero = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %shift = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %x = tosa.matmul %a, %b, %zero, %zero : (tensor<1x64x64xf32>, tensor<1x64x64xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x64x64xf32>
  %peak = tosa.reduce_max %x {axis = 2 : i32} : (tensor<1x64x64xf32>) -> tensor<1x64x1xf32>
  %lower = tosa.sub %x, %peak : (tensor<1x64x64xf32>, tensor<1x64x1xf32>) -> tensor<1x64x64xf32>
  %e = tosa.exp %lower : (tensor<1x64x64xf32>) -> tensor<1x64x64xf32>
  %sum = tosa.reduce_sum %e {axis = 2 : i32} : (tensor<1x64x64xf32>) -> tensor<1x64x1xf32>
  %inverse = tosa.reciprocal %sum : (tensor<1x64x1xf32>) -> tensor<1x64x1xf32>
  %y = tosa.mul %e, %inverse, %shift : (tensor<1x64x64xf32>, tensor<1x64x1xf32>, tensor<1xi8>) -> tensor<1x64x64xf32>
  return %y : tensor<1x64x64xf32>
}
