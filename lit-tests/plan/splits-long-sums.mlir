// DEFINE: %{plans} = tosac-lower-pipeline,tosac-fuse-pipeline,tosac-show-plans
// RUN: split-file %s %t

//--- one-long-row.mlir
// RUN: tosac opt %t/one-long-row.mlir --pass-pipeline %{plans} | FileCheck %t/one-long-row.mlir
// CHECK: tosac.plan = ["scratch tensor<{{[0-9]+}}xf32>", "launch {{.*}}_partial: reduce, {{.*}}", "launch {{.*}}_combine: reduce, {{[^"]*}}"]
func.func @main(%x: tensor<4194304xf32>) -> tensor<1xf32> {
  %0 = tosa.reduce_sum %x {axis = 0 : i32} : (tensor<4194304xf32>) -> tensor<1xf32>
  return %0 : tensor<1xf32>
}

//--- many-long-rows.mlir
// RUN: tosac opt %t/many-long-rows.mlir --pass-pipeline %{plans} | FileCheck %t/many-long-rows.mlir
// CHECK: tosac.plan = ["launch {{[^"]*}}"]
func.func @main(%x: tensor<4096x131072xf32>) -> tensor<4096x1xf32> {
  %0 = tosa.reduce_sum %x {axis = 1 : i32} : (tensor<4096x131072xf32>) -> tensor<4096x1xf32>
  return %0 : tensor<4096x1xf32>
}

//--- long-k.mlir
// RUN: tosac opt %t/long-k.mlir --pass-pipeline %{plans} | FileCheck %t/long-k.mlir
// CHECK: tosac.plan = ["scratch tensor<{{.*}}x32x32xf32>", "launch {{.*}}_partial: contract, {{.*}}", "launch {{.*}}_combine: reduce, {{[^"]*}}"]
func.func @main(%a: tensor<1x32x65536xf16>, %b: tensor<1x65536x32xf16>) -> tensor<1x32x32xf16> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf16>}> : () -> tensor<1xf16>
  %0 = tosa.matmul %a, %b, %zero, %zero : (tensor<1x32x65536xf16>, tensor<1x65536x32xf16>, tensor<1xf16>, tensor<1xf16>) -> tensor<1x32x32xf16>
  return %0 : tensor<1x32x32xf16>
}
