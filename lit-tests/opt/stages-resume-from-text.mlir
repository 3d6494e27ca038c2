// A stage's printed output holds all that the next stage needs, apart from the weights and the
// names of the source operations, which kernels are called after.
// DEFINE: %{unnamed} = sed -E 's/@[a-z_]+_([0-9]+)/@kernel\1/g'
// RUN: tosac %s --emit gpu | %{unnamed} > %t.whole
// RUN: tosac %s --emit tosa \
// RUN:   | tosac opt - --pass-pipeline tosac-lower-pipeline \
// RUN:   | tosac opt - --pass-pipeline tosac-fuse-pipeline \
// RUN:   | tosac opt - --pass-pipeline tosac-generate-pipeline \
// RUN:   | %{unnamed} | diff %t.whole -
func.func @main(%x: tensor<1x32x32xf16>) -> tensor<1x32x1xf16> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf16>}> : () -> tensor<1xf16>
  %0 = tosa.transpose %x {perms = array<i32: 0, 2, 1>} : (tensor<1x32x32xf16>) -> tensor<1x32x32xf16>
  %1 = tosa.matmul %x, %0, %zero, %zero
      : (tensor<1x32x32xf16>, tensor<1x32x32xf16>, tensor<1xf16>, tensor<1xf16>) -> tensor<1x32x32xf16>
  %2 = tosa.tanh %1 : (tensor<1x32x32xf16>) -> tensor<1x32x32xf16>
  %3 = tosa.reduce_sum %2 {axis = 2 : i32} : (tensor<1x32x32xf16>) -> tensor<1x32x1xf16>
  return %3 : tensor<1x32x1xf16>
}
