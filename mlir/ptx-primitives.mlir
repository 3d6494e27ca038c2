// The primitives that math.mlir declares, on NVIDIA's special function unit. Both flush
// subnormal operands and results to zero; math.mlir depends on neither.
module {
  // The PTX manual allows 2 ulp from the correctly rounded result.
  func.func private @tosac_approx_exp2(%x: f32) -> f32 {
    %y = llvm.call_intrinsic "llvm.nvvm.ex2.approx.ftz"(%x) : (f32) -> f32
    return %y : f32
  }

  // The PTX manual allows 1 ulp.
  func.func private @tosac_approx_reciprocal(%x: f32) -> f32 {
    %y = nvvm.rcp.approx.ftz.f %x : f32
    return %y : f32
  }
}
