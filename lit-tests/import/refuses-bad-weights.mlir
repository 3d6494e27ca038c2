// RUN: split-file %s %t

//--- elided.mlir
// RUN: exits 1 tosac %t/elided.mlir | FileCheck %t/elided.mlir
func.func @main() -> tensor<4xi8> {
  // CHECK: elided.mlir:[[@LINE+1]]:8: error: invalid: the file has no data for the resource '__elided__'; were its weights elided?
  %0 = "tosa.const"() <{values = dense_resource<__elided__> : tensor<4xi8>}> : () -> tensor<4xi8>
  return %0 : tensor<4xi8>
}

//--- short.mlir
// RUN: exits 1 tosac %t/short.mlir | FileCheck %t/short.mlir
func.func @main() -> tensor<4xi8> {
  // CHECK: short.mlir:[[@LINE+1]]:8: error: invalid: the constant has 3 bytes, but its type needs 4
  %0 = "tosa.const"() <{values = dense_resource<w> : tensor<4xi8>}> : () -> tensor<4xi8>
  return %0 : tensor<4xi8>
}
{-# dialect_resources: {builtin: {w: "0x04000000010203"}} #-}

//--- not-hexadecimal.mlir
// RUN: exits 1 tosac %t/not-hexadecimal.mlir | FileCheck %t/not-hexadecimal.mlir
// CHECK: not-hexadecimal.mlir:[[@LINE+1]]:51: error: invalid: expected pairs of hexadecimal digits
{-# dialect_resources: {builtin: {w: "0x0400000001G2"}} #-}

//--- odd-digits.mlir
// RUN: exits 1 tosac %t/odd-digits.mlir | FileCheck %t/odd-digits.mlir
// CHECK: odd-digits.mlir:[[@LINE+1]]:52: error: invalid: expected pairs of hexadecimal digits
{-# dialect_resources: {builtin: {w: "0x04000000010"}} #-}

//--- printed-without-weights.mlir
// RUN: tosac %t/printed-without-weights.mlir --emit tosa > %t/printed.mlir
// RUN: exits 1 tosac %t/printed.mlir | FileCheck %t/printed-without-weights.mlir
// CHECK: printed.mlir{{(:[0-9]+:[0-9]+)?}}: error: invalid: @{{[^ ]+}} has no values that tosac can read; --emit leaves weights out
func.func @main() -> tensor<20xi8> {
  %0 = "tosa.const"() <{values = dense<"0x000102030405060708090A0B0C0D0E0F10111213"> : tensor<20xi8>}> : () -> tensor<20xi8>
  return %0 : tensor<20xi8>
}
