// RUN: split-file %s %t

//--- f32.mlir
// RUN: tosac %t/f32.mlir --emit gpu | FileCheck %t/f32.mlir
// RUN: tosac %t/f32.mlir | FileCheck %t/f32.mlir --check-prefix=PTX --implicit-check-not=ld.global.nc.b --implicit-check-not=st.global.b
// CHECK: gpu.func {{.*}}xvector<4xf32>> {llvm.noalias, llvm.readonly}, {{.*}}xvector<4xf32>> {llvm.noalias})
// CHECK: memref.load {{.*}}xvector<4xf32>>
// CHECK: memref.store {{.*}}xvector<4xf32>>
// PTX: ld.global.nc.{{v4.b32|v2.b64}}
// PTX: st.global.{{v4.b32|v2.b64}}
func.func @main(%x: tensor<1024x1024xf32>) -> tensor<1024x1024xf32> {
  %0 = tosa.abs %x : (tensor<1024x1024xf32>) -> tensor<1024x1024xf32>
  return %0 : tensor<1024x1024xf32>
}

//--- f16.mlir
// RUN: tosac %t/f16.mlir | FileCheck %t/f16.mlir --implicit-check-not=ld.global.nc.b --implicit-check-not=st.global.b
// CHECK: ld.global.nc.{{v4.b32|v2.b64}}
// CHECK: st.global.{{v4.b32|v2.b64}}
func.func @main(%x: tensor<1024x1024xf16>) -> tensor<1024x1024xf16> {
  %0 = tosa.abs %x : (tensor<1024x1024xf16>) -> tensor<1024x1024xf16>
  return %0 : tensor<1024x1024xf16>
}

//--- i8.mlir
// RUN: tosac %t/i8.mlir | FileCheck %t/i8.mlir --implicit-check-not=ld.global.nc.b --implicit-check-not=st.global.b
// CHECK: ld.global.nc.{{v4.b32|v2.b64}}
// CHECK: st.global.{{v4.b32|v2.b64}}
func.func @main(%x: tensor<1024x1024xi8>) -> tensor<1024x1024xi8> {
  %0 = tosa.bitwise_not %x : (tensor<1024x1024xi8>) -> tensor<1024x1024xi8>
  return %0 : tensor<1024x1024xi8>
}

//--- odd-length.mlir
// Only the last few elements go one by one.
// RUN: tosac %t/odd-length.mlir --emit gpu | FileCheck %t/odd-length.mlir
// CHECK-DAG: memref.store {{.*}}xvector<4xf32>>
// CHECK-DAG: memref.store {{.*}} : memref<1000003xf32>
func.func @main(%x: tensor<1000003xf32>) -> tensor<1000003xf32> {
  %0 = tosa.abs %x : (tensor<1000003xf32>) -> tensor<1000003xf32>
  return %0 : tensor<1000003xf32>
}

//--- misaligned.mlir
// The slice starts 4 bytes into its operand, so a 128-bit load would be misaligned.
// RUN: tosac %t/misaligned.mlir | FileCheck %t/misaligned.mlir --implicit-check-not=ld.global.nc.v4 --implicit-check-not=ld.global.nc.v2.b64
// CHECK: ld.global.nc.b32
func.func @main(%x: tensor<65540xf32>) -> tensor<65536xf32> {
  %start = tosa.const_shape {values = dense<[1]> : tensor<1xindex>} : () -> !tosa.shape<1>
  %size = tosa.const_shape {values = dense<[65536]> : tensor<1xindex>} : () -> !tosa.shape<1>
  %0 = tosa.slice %x, %start, %size : (tensor<65540xf32>, !tosa.shape<1>, !tosa.shape<1>) -> tensor<65536xf32>
  return %0 : tensor<65536xf32>
}
