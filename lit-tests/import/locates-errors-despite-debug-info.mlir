// RUN: split-file %s %t

//--- file-location.mlir
// RUN: exits 1 tosac %t/file-location.mlir | FileCheck %t/file-location.mlir
// CHECK: {{model.py:3:4|file-location.mlir:4:8}}: error: unsupported: operation 'tf.Softplus'
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = "tf.Softplus"(%x) : (tensor<4xf32>) -> tensor<4xf32> loc("model.py":3:4)
  return %0 : tensor<4xf32>
}

//--- name-only.mlir
// RUN: exits 1 tosac %t/name-only.mlir | FileCheck %t/name-only.mlir
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK: name-only.mlir:[[@LINE+1]]:8: error: unsupported: operation 'tf.Softplus'
  %0 = "tf.Softplus"(%x) : (tensor<4xf32>) -> tensor<4xf32> loc("dense/Softplus")
  return %0 : tensor<4xf32>
}

//--- several-lines.mlir
// RUN: exits 1 tosac %t/several-lines.mlir | FileCheck %t/several-lines.mlir
#inner = loc("model.py":3:4 to 5:6)
func.func @main(%x: tensor<4xf32>loc (#outer)) -> tensor<4xf32> attributes {my.place = #inner} {
  // CHECK: several-lines.mlir:[[@LINE+2]]:19: error: unsupported: operation 'tf.Softplus'
  %0 = tosa.abs %x : (tensor<4xf32>) -> tensor<4xf32> loc(fused<"a)">[ // )
    #inner]) %1 = "tf.Softplus"(%0) : (tensor<4xf32>) -> tensor<4xf32> loc(#outer)
  return %1 : tensor<4xf32>
}
#outer = loc(callsite("forward"(#inner) at unknown))
