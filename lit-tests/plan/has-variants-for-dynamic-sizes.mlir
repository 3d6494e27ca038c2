// DEFINE: %{plans} = tosac-lower-pipeline,tosac-fuse-pipeline,tosac-show-plans
// RUN: split-file %s %t

//--- linear-layer.mlir
// RUN: tosac opt %t/linear-layer.mlir --pass-pipeline %{plans} | FileCheck %t/linear-layer.mlir
// CHECK: tosac.plan = ["if {{.*}} <= {{[0-9]+}}", "launch {{[^"]*}}: reduce,
// CHECK-SAME: "if {{.*}} <= {{[0-9]+}}", "launch {{[^"]*}}: contract, 16x
// CHECK-SAME: "otherwise", "launch {{[^"]*}}: contract, 128x
func.func @main(%a: tensor<1x?x4096xf16>, %b: tensor<1x4096x4096xf16>) -> tensor<1x?x4096xf16> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf16>}> : () -> tensor<1xf16>
  %0 = tosa.matmul %a, %b, %zero, %zero : (tensor<1x?x4096xf16>, tensor<1x4096x4096xf16>, tensor<1xf16>, tensor<1xf16>) -> tensor<1x?x4096xf16>
  return %0 : tensor<1x?x4096xf16>
}

//--- too-small-to-gain.mlir
// RUN: tosac opt %t/too-small-to-gain.mlir --pass-pipeline %{plans} | FileCheck %t/too-small-to-gain.mlir
// CHECK: tosac.plan = ["launch {{[^"]*}}"]
func.func @main(%a: tensor<1x?x32xf16>, %b: tensor<1x32x32xf16>) -> tensor<1x?x32xf16> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf16>}> : () -> tensor<1xf16>
  %0 = tosa.matmul %a, %b, %zero, %zero : (tensor<1x?x32xf16>, tensor<1x32x32xf16>, tensor<1xf16>, tensor<1xf16>) -> tensor<1x?x32xf16>
  return %0 : tensor<1x?x32xf16>
}

//--- row-of-any-length.mlir
// RUN: tosac opt %t/row-of-any-length.mlir --pass-pipeline %{plans} | FileCheck %t/row-of-any-length.mlir
// CHECK: tosac.plan = ["if {{.*}} >= {{[0-9]+}}", "scratch tensor<?xf32>", "launch {{.*}}_partial:
// CHECK-SAME: "otherwise", "launch {{[^"]*}}"]
func.func @main(%x: tensor<?xf32>) -> tensor<1xf32> {
  %0 = tosa.reduce_sum %x {axis = 0 : i32} : (tensor<?xf32>) -> tensor<1xf32>
  return %0 : tensor<1xf32>
}
