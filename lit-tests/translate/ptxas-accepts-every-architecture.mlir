// One kernel from each generator, with what sm_75 lacks: bf16, and a maximum that keeps NaN.
// REQUIRES: ptxas
// RUN: tosac %s --arch sm_75 > %t.ptx && ptxas --warning-as-error -arch sm_75 %t.ptx -o %t.cubin
// RUN: tosac %s --arch sm_80 > %t.ptx && ptxas --warning-as-error -arch sm_80 %t.ptx -o %t.cubin
// RUN: tosac %s --arch sm_86 > %t.ptx && ptxas --warning-as-error -arch sm_86 %t.ptx -o %t.cubin
// RUN: tosac %s --arch sm_89 > %t.ptx && ptxas --warning-as-error -arch sm_89 %t.ptx -o %t.cubin
// RUN: tosac %s --arch sm_90 > %t.ptx && ptxas --warning-as-error -arch sm_90 %t.ptx -o %t.cubin
// RUN: tosac %s --arch sm_90a > %t.ptx && ptxas --warning-as-error -arch sm_90a %t.ptx -o %t.cubin
// RUN: tosac %s --arch sm_100 > %t.ptx && ptxas --warning-as-error -arch sm_100 %t.ptx -o %t.cubin
// RUN: tosac %s --arch sm_120 > %t.ptx && ptxas --warning-as-error -arch sm_120 %t.ptx -o %t.cubin
func.func @main(%a: tensor<1x64x64xbf16>, %x: tensor<64x100xf16>, %y: tensor<99xf32>) -> (tensor<1x64x64xbf16>, tensor<64x1xf16>, tensor<99xf32>) {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xbf16>}> : () -> tensor<1xbf16>
  %0 = tosa.matmul %a, %a, %zero, %zero
      : (tensor<1x64x64xbf16>, tensor<1x64x64xbf16>, tensor<1xbf16>, tensor<1xbf16>) -> tensor<1x64x64xbf16>
  %1 = tosa.reduce_max %x {axis = 1 : i32} : (tensor<64x100xf16>) -> tensor<64x1xf16>
  %2 = tosa.erf %y : (tensor<99xf32>) -> tensor<99xf32>
  return %0, %1, %2 : tensor<1x64x64xbf16>, tensor<64x1xf16>, tensor<99xf32>
}
