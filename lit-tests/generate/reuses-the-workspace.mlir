// The workspace is the host function's last argument.
// RUN: split-file %s %t

//--- chain.mlir
// Four intermediates of 4096 bytes, and never more than two live.
// RUN: tosac %t/chain.mlir --emit gpu | FileCheck %t/chain.mlir
// CHECK: func.func @main({{.*}}: memref<8192xi8>) attributes
// CHECK-NOT: memref.alloc
func.func @main(%x: tensor<1x32x32xf32>) -> tensor<1x32x32xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %0 = tosa.matmul %x, %x, %zero, %zero
      : (tensor<1x32x32xf32>, tensor<1x32x32xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x32x32xf32>
  %1 = tosa.matmul %0, %x, %zero, %zero
      : (tensor<1x32x32xf32>, tensor<1x32x32xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x32x32xf32>
  %2 = tosa.matmul %1, %x, %zero, %zero
      : (tensor<1x32x32xf32>, tensor<1x32x32xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x32x32xf32>
  %3 = tosa.matmul %2, %x, %zero, %zero
      : (tensor<1x32x32xf32>, tensor<1x32x32xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x32x32xf32>
  %4 = tosa.matmul %3, %x, %zero, %zero
      : (tensor<1x32x32xf32>, tensor<1x32x32xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x32x32xf32>
  return %4 : tensor<1x32x32xf32>
}

//--- lifetimes.mlir
// %c takes the place of %a, which is dead, and not that of %b, which a view keeps alive.
// RUN: tosac opt %t/lifetimes.mlir --pass-pipeline tosac-plan-memory | FileCheck %t/lifetimes.mlir
// CHECK: func.func @main(%[[WORKSPACE:[^:]+]]: memref<2048xi8>)
// CHECK: %[[AT:.+]] = arith.constant 0 : index
// CHECK-NEXT: memref.view %[[WORKSPACE]][%[[AT]]]
// CHECK: %[[AT:.+]] = arith.constant 1024 : index
// CHECK-NEXT: memref.view %[[WORKSPACE]][%[[AT]]]
// CHECK: memref.copy
// CHECK: %[[AT:.+]] = arith.constant 0 : index
// CHECK-NEXT: memref.view %[[WORKSPACE]][%[[AT]]]
func.func @main() {
  %a = memref.alloc() : memref<1024xi8>
  %b = memref.alloc() : memref<1024xi8>
  %zero = arith.constant 0 : index
  %view = memref.view %b[%zero][] : memref<1024xi8> to memref<1024xi8>
  memref.copy %a, %view : memref<1024xi8> to memref<1024xi8>
  %c = memref.alloc() : memref<1024xi8>
  memref.copy %view, %c : memref<1024xi8> to memref<1024xi8>
  return
}

//--- loop.mlir
// The next round reads %outer again, so %second reuses %first and not it. %later may.
// RUN: tosac opt %t/loop.mlir --pass-pipeline tosac-plan-memory | FileCheck %t/loop.mlir
// CHECK: func.func @main({{.*}}, %[[WORKSPACE:[^:]+]]: memref<2048xi8>)
// CHECK: %[[AT:.+]] = arith.constant 0 : index
// CHECK-NEXT: memref.view %[[WORKSPACE]][%[[AT]]]
// CHECK: } do {
// CHECK: %[[AT:.+]] = arith.constant 1024 : index
// CHECK-NEXT: memref.view %[[WORKSPACE]][%[[AT]]]
// CHECK: %[[AT:.+]] = arith.constant 1024 : index
// CHECK-NEXT: memref.view %[[WORKSPACE]][%[[AT]]]
// CHECK: scf.yield
// CHECK: %[[AT:.+]] = arith.constant 0 : index
// CHECK-NEXT: memref.view %[[WORKSPACE]][%[[AT]]]
func.func @main(%goes_on: i1, %output: memref<1024xi8>) {
  %outer = memref.alloc() : memref<1024xi8>
  scf.while : () -> () {
    scf.condition(%goes_on)
  } do {
    %first = memref.alloc() : memref<1024xi8>
    memref.copy %outer, %first : memref<1024xi8> to memref<1024xi8>
    %second = memref.alloc() : memref<1024xi8>
    memref.copy %second, %output : memref<1024xi8> to memref<1024xi8>
    scf.yield
  }
  %later = memref.alloc() : memref<1024xi8>
  memref.copy %later, %output : memref<1024xi8> to memref<1024xi8>
  return
}

//--- alignment.mlir
// RUN: tosac opt %t/alignment.mlir --pass-pipeline tosac-plan-memory | FileCheck %t/alignment.mlir
// CHECK: func.func @main(%[[WORKSPACE:[^:]+]]: memref<259xi8>)
// CHECK: %[[AT:.+]] = arith.constant 0 : index
// CHECK-NEXT: memref.view %[[WORKSPACE]][%[[AT]]]
// CHECK: %[[AT:.+]] = arith.constant 256 : index
// CHECK-NEXT: memref.view %[[WORKSPACE]][%[[AT]]]
func.func @main() {
  %a = memref.alloc() : memref<3xi8>
  %b = memref.alloc() : memref<3xi8>
  memref.copy %a, %b : memref<3xi8> to memref<3xi8>
  return
}
