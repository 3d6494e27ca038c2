// RUN: split-file %s %t

//--- scan.mlir
// RUN: tosac opt %t/scan.mlir --pass-pipeline tosac-import-pipeline,tosac-lower-pipeline,tosac-fuse-pipeline,tosac-show-plans | FileCheck %t/scan.mlir
// CHECK: tosac.plan = ["scratch
// CHECK-SAME: "launch scan_0_totals: scan,
// CHECK-SAME: "launch scan_0_chunks: scan, {{[^"]*}}"]
func.func @main(%x: tensor<1048576xf32>) -> (tensor<1048576xf32>) {
  %0 = tosa.custom %x {domain_name = "tosac", operator_name = "scan", implementation_attrs = "axis=0 combiner=add"} : (tensor<1048576xf32>) -> tensor<1048576xf32>
  return %0 : tensor<1048576xf32>
}

//--- top.mlir
// RUN: tosac opt %t/top.mlir --pass-pipeline tosac-import-pipeline,tosac-lower-pipeline,tosac-fuse-pipeline,tosac-show-plans | FileCheck %t/top.mlir
// CHECK: tosac.plan = ["scratch
// CHECK-SAME: "launch sort_0_chunks: {{[^"]*}} keeps 50", "launch sort_0_winners: {{[^"]*}} keeps 50"]
func.func @main(%x: tensor<1048576xf32>) -> (tensor<50xf32>, tensor<50xi32>) {
  %0:2 = tosa.custom %x {domain_name = "tosac", operator_name = "sort", implementation_attrs = "axis=0 descending k=50"} : (tensor<1048576xf32>) -> (tensor<50xf32>, tensor<50xi32>)
  return %0#0, %0#1 : tensor<50xf32>, tensor<50xi32>
}

//--- dynamic.mlir
// RUN: tosac opt %t/dynamic.mlir --pass-pipeline tosac-import-pipeline,tosac-lower-pipeline,tosac-fuse-pipeline,tosac-show-plans | FileCheck %t/dynamic.mlir
// CHECK: tosac.plan = ["if arg0[0] <=
// CHECK-SAME: "otherwise"
// CHECK-SAME: "launch sort_0_tiles:
// CHECK-SAME: "launch sort_0_there, {{[^"]*}} times in turn:
// CHECK-SAME: "launch sort_0_back, {{.*}} times in turn:
// CHECK-SAME: "launch sort_0_last:
func.func @main(%x: tensor<?xf32>) -> (tensor<?xf32>) {
  %0 = tosa.custom %x {domain_name = "tosac", operator_name = "sort", implementation_attrs = "axis=0"} : (tensor<?xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

//--- update.mlir
// RUN: tosac opt %t/update.mlir --pass-pipeline tosac-import-pipeline,tosac-lower-pipeline,tosac-fuse-pipeline,tosac-show-plans | FileCheck %t/update.mlir
// CHECK: tosac.plan = [
// CHECK-SAME: "launch update_0_sort: sort,
// CHECK-SAME: "launch update_0_scan: scan,
// CHECK-SAME: "launch update_0: update, 4 wide"]
func.func @main(%x: tensor<50x64xf32>, %at: tensor<20xi32>, %new: tensor<20x64xf32>) -> (tensor<50x64xf32>) {
  %0 = tosa.custom %x, %at, %new {domain_name = "tosac", operator_name = "update", implementation_attrs = "axis=0 combiner=add"} : (tensor<50x64xf32>, tensor<20xi32>, tensor<20x64xf32>) -> tensor<50x64xf32>
  return %0 : tensor<50x64xf32>
}
