// Exporters leave attributes of their own, and functions that nothing calls.
// RUN: tosac %s | FileCheck %s
// CHECK: .entry
module attributes {tf_saved_model.semantics, tfl.schema_version = 3 : i32} {
  "my.initializer"(%later) ({ "my.end"() : () -> () }) : (tensor<17xi8>) -> ()
  %later = arith.constant dense<[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 1, 2, 3, 4, 5, 6]> : tensor<17xi8>
  func.func @unused(%x: tensor<4xf32>) -> tensor<4xf32> {
    %0 = "tf.Softplus"(%x) : (tensor<4xf32>) -> tensor<4xf32>
    return %0 : tensor<4xf32>
  }
  func.func @main(%x: tensor<4xf32> {tf_saved_model.index_path = ["x"]}) -> tensor<4xf32> {
    %0 = tosa.abs %x : (tensor<4xf32>) -> tensor<4xf32>
    return %0 : tensor<4xf32>
  }
}
