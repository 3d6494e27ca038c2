// `tosac opt` and the compiler run the same pipelines, so they print the same text.
// Only `opt` prints the weights, after the module.
// DEFINE: %{program} = sed -e "/^{-#/,/^#-}/d" -e "/^$/d"
// DEFINE: %{tosa} = tosac-import-pipeline
// DEFINE: %{linalg} = %{tosa},tosac-lower-pipeline
// DEFINE: %{fused} = %{linalg},tosac-fuse-pipeline
// DEFINE: %{gpu} = %{fused},tosac-generate-pipeline
// RUN: tosac %s --emit tosa | %{program} > %t.tosa
// RUN: tosac opt %s --pass-pipeline %{tosa} | %{program} | diff %t.tosa -
// RUN: tosac %s --emit linalg | %{program} > %t.linalg
// RUN: tosac opt %s --pass-pipeline %{linalg} | %{program} | diff %t.linalg -
// RUN: tosac %s --emit fused | %{program} > %t.fused
// RUN: tosac opt %s --pass-pipeline %{fused} | %{program} | diff %t.fused -
// RUN: tosac %s --emit gpu --arch sm_75 | %{program} > %t.gpu
// RUN: tosac opt %s --pass-pipeline %{gpu} --arch sm_75 | %{program} | diff %t.gpu -

// The last pipeline leaves the PTX in a gpu.binary.
// RUN: tosac opt %s --pass-pipeline %{gpu},tosac-ptx-pipeline --arch sm_89 | FileCheck %s --implicit-check-not=gpu.func
// CHECK: gpu.binary @kernels {{.*}}chip = "sm_89"{{.*}}.target sm_89{{.*}}mma.sync
func.func @main(%x: tensor<1x32x32xf16>, %limit: tensor<1x1x1xf16>) -> tensor<1x32x32xf16> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf16>}> : () -> tensor<1xf16>
  %bias = "tosa.const"() <{values = dense<"0x003C013C023C033C043C053C063C073C083C093C0A3C0B3C0C3C0D3C0E3C0F3C103C113C123C133C143C153C163C173C183C193C1A3C1B3C1C3C1D3C1E3C1F3C"> : tensor<1x1x32xf16>}> : () -> tensor<1x1x32xf16>
  %result = tosa.while_loop (%a = %x) : (tensor<1x32x32xf16>) -> tensor<1x32x32xf16> {
    %rows = tosa.reduce_max %a {axis = 2 : i32} : (tensor<1x32x32xf16>) -> tensor<1x32x1xf16>
    %most = tosa.reduce_max %rows {axis = 1 : i32} : (tensor<1x32x1xf16>) -> tensor<1x1x1xf16>
    %goes_on = tosa.greater %limit, %most : (tensor<1x1x1xf16>, tensor<1x1x1xf16>) -> tensor<1x1x1xi1>
    tosa.yield %goes_on : tensor<1x1x1xi1>
  } do {
  ^bb0(%a: tensor<1x32x32xf16>):
    %0 = tosa.matmul %a, %x, %zero, %zero
        : (tensor<1x32x32xf16>, tensor<1x32x32xf16>, tensor<1xf16>, tensor<1xf16>) -> tensor<1x32x32xf16>
    %1 = tosa.add %0, %bias : (tensor<1x32x32xf16>, tensor<1x1x32xf16>) -> tensor<1x32x32xf16>
    %2 = tosa.exp %1 : (tensor<1x32x32xf16>) -> tensor<1x32x32xf16>
    tosa.yield %2 : tensor<1x32x32xf16>
  }
  return %result : tensor<1x32x32xf16>
}
