// DEFINE: %{plans} = tosac-lower-pipeline,tosac-fuse-pipeline,tosac-show-plans
// RUN: split-file %s %t

//--- linear-layer.mlir
// RUN: tosac opt %t/linear-layer.mlir --pass-pipeline %{plans} | FileCheck %t/linear-layer.mlir
// CHECK: tosac.plan = ["if {{.*}} <= {{[0-9]+}}", "launch {{[^"]*}}: contract, 16x
// CHECK-SAME: "if {{.*}} <= {{[0-9]+}}", "scratch {{[^"]*}}", "launch {{[^"]*}}_partial: contract,
// CHECK-SAME: "otherwise", "launch {{[^"]*}}: contract, 128x
func.func @main(%a: tensor<1x?x4096xf16>, %b: tensor<1x4096x4096xf16>) -> tensor<1x?x4096xf16> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf16>}> : () -> tensor<1xf16>
  %0 = tosa.matmul %a, %b, %zero, %zero : (tensor<1x?x4096xf16>, tensor<1x4096x4096xf16>, tensor<1xf16>, tensor<1xf16>) -> tensor<1x?x4096xf16>
  return %0 : tensor<1x?x4096xf16>
}

//--- nothing-to-gain.mlir
// RUN: tosac opt %t/nothing-to-gain.mlir --pass-pipeline %{plans} | FileCheck %t/nothing-to-gain.mlir
// CHECK: tosac.plan = ["launch {{[^"]*}}"]
func.func @main(%x: tensor<?x4xf32>) -> tensor<?x1xf32> {
  %0 = tosa.reduce_sum %x {axis = 1 : i32} : (tensor<?x4xf32>) -> tensor<?x1xf32>
  return %0 : tensor<?x1xf32>
}

//--- row-of-any-length.mlir
// RUN: tosac opt %t/row-of-any-length.mlir --pass-pipeline %{plans} | FileCheck %t/row-of-any-length.mlir
// CHECK: "if arg0[0] % 4 == 0 and {{[^"]*}} <= {{[0-9]+}}", "launch {{[^"]*}}_aligned_upto{{[^"]*}} 4 wide
// CHECK-SAME: "if arg0[0] <= {{[0-9]+}}", "launch {{[^"]*}} 1 wide
// CHECK-SAME: "otherwise", "scratch tensor<?xf32>", "launch {{[^"]*}}_partial:
func.func @main(%x: tensor<?xf32>) -> tensor<1xf32> {
  %0 = tosa.reduce_sum %x {axis = 0 : i32} : (tensor<?xf32>) -> tensor<1xf32>
  return %0 : tensor<1xf32>
}
