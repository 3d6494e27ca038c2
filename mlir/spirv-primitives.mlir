// The primitives that math.mlir declares, and what takes the place of its own on Vulkan, which
// promises neither a fused multiply-add nor an exp2 that is good far from zero.
module {
  func.func private @tosac_fit_exp(f32) -> f32

  func.func private @tosac_approx_exp2(%x: f32) -> f32 {
    %limit = arith.constant 64.0 : f32  // more than tanh and erf can tell from infinity
    %is_far = arith.cmpf ogt, %x, %limit : f32
    %near = arith.select %is_far, %limit, %x : f32
    %y = math.exp2 %near : f32
    return %y : f32
  }

  func.func private @tosac_approx_reciprocal(%x: f32) -> f32 {
    %one = arith.constant 1.0 : f32
    %y = arith.divf %one, %x : f32
    return %y : f32
  }

  // 2^n * (1 + r + r^2 * series(r)), with 2^n applied in two halves.
  func.func private @tosac_exp_f32(%x: f32) -> f32 {
    %one = arith.constant 1.0 : f32
    %limit = arith.constant 110.0 : f32
    %log2e = arith.constant 1.442695022 : f32
    %minus_ln2 = arith.constant -0.693145751953125 : f32  // so few bits that n * ln2 is exact
    %minus_ln2_low = arith.constant -1.428606765e-06 : f32
    %twice_bias = arith.constant 254 : i32
    %c1 = arith.constant 1 : i32
    %c23 = arith.constant 23 : i32
    %a = math.absf %x : f32
    %is_outside = arith.cmpf ogt, %a, %limit : f32
    %edge = math.copysign %limit, %x : f32
    %t = arith.select %is_outside, %edge, %x : f32
    %doublings = arith.mulf %t, %log2e : f32
    %n = math.roundeven %doublings : f32
    %rough = math.fma %n, %minus_ln2, %t : f32
    %r = math.fma %n, %minus_ln2_low, %rough : f32
    %square = arith.mulf %r, %r : f32
    %series = func.call @tosac_fit_exp(%r) : (f32) -> f32
    %curve = math.fma %square, %series, %r : f32
    %power = arith.addf %one, %curve : f32
    %whole = arith.fptosi %n : f32 to i32
    %exponents = arith.addi %whole, %twice_bias : i32
    %exponent1 = arith.shrui %exponents, %c1 : i32
    %exponent2 = arith.subi %exponents, %exponent1 : i32
    %bits1 = arith.shli %exponent1, %c23 : i32
    %bits2 = arith.shli %exponent2, %c23 : i32
    %scale1 = arith.bitcast %bits1 : i32 to f32
    %scale2 = arith.bitcast %bits2 : i32 to f32
    %halfway = arith.mulf %power, %scale1 : f32
    %y = arith.mulf %halfway, %scale2 : f32
    return %y : f32
  }
}
