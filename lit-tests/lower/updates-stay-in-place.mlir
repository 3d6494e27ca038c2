// Unique indices are not sorted, and a variable that is updated under another shape is not copied,
// even though the update is read afterwards.
// RUN: rm -rf %t && tosac %s -o %t
// RUN: FileCheck %s --input-file %t/manifest.json --implicit-check-not='"copy"'
// CHECK: "workspace_bytes": 0

!cache = tensor<4x16x8xf32>
!rows = tensor<64x8xf32>
tosa.variable @cache : !cache
func.func @main(%at: tensor<3xi32>, %new: tensor<3x8xf32>) -> tensor<4x1x8xf32> {
  %old = tosa.variable_read @cache : !cache
  %flat = tensor.collapse_shape %old [[0, 1], [2]] : !cache into !rows
  %rows = tosa.custom %flat, %at, %new {domain_name = "tosac", operator_name = "update",
      implementation_attrs = "axis=0 unique"} : (!rows, tensor<3xi32>, tensor<3x8xf32>) -> !rows
  %cache = tensor.expand_shape %rows [[0, 1], [2]] output_shape [4, 16, 8] : !rows into !cache
  tosa.variable_write @cache, %cache : !cache
  %sums = tosa.reduce_sum %cache {axis = 1 : i32} : (!cache) -> tensor<4x1x8xf32>
  return %sums : tensor<4x1x8xf32>
}
