// The device math library. `math.<op>` becomes a call to `@tosac_<op>_f32` or `@tosac_<op>_f64`.
//
// Errors in ulp, rounded up from the worst seen on a million or more arguments each. Subnormals
// are kept and special values are as in C.
//
//                                       exp   log   tanh  erf   sin   cos   powf
//   f32, correctly rounded primitives   1.5   1     1.5   1.5   2     2     1
//   f32, primitives at their limits     3.5   1     2.5   2     2     2     1
//   f64                                 1     1     1.5   1.5   2.5   2.5   1
//
// A "pair" is a number held as the unrounded sum of two floats, high and low. Pairs rest on each
// operation being rounded as written: never compile this file with fast-math or contraction.
// Where a target cannot promise that, `tosac.fused` marks the multiply-adds that must not round their
// product, and `tosac.whole` the differences that take a rounding constant away again.
module {
  // Each target defines these, to within 2.5 ulp and 1 ulp. They may flush subnormals.
  func.func private @tosac_approx_exp2(f32) -> f32
  func.func private @tosac_approx_reciprocal(f32) -> f32

  //===------------------------------------- f32 -------------------------------------===//

  // 2^n * 2^f. Only n is clamped, to the normal exponents: underflow, overflow and NaN reach the
  // result through f, and the last product rounds to a subnormal where the primitive would flush.
  func.func private @tosac_exp_f32(%x: f32) -> f32 {
    %lowest = arith.constant -87.3 : f32
    %highest = arith.constant 88.0 : f32
    %log2e = arith.constant 1.442695022 : f32
    %log2e_low = arith.constant 1.925963034e-08 : f32
    %rounder = arith.constant 12583039.0 : f32  // 1.5 * 2^23 + 127 leaves n + 127 in the low bits
    %c23 = arith.constant 23 : i32
    %raised = arith.maxnumf %x, %lowest : f32
    %clamped = arith.minnumf %raised, %highest : f32
    %rounded = math.fma %clamped, %log2e, %rounder : f32
    %minus_n = arith.subf %rounder, %rounded : f32
    %rough = math.fma %x, %log2e, %minus_n : f32
    %f = math.fma %x, %log2e_low, %rough : f32
    %power = func.call @tosac_approx_exp2(%f) : (f32) -> f32
    %biased = arith.bitcast %rounded : f32 to i32
    %scale_bits = arith.shli %biased, %c23 : i32
    %scale = arith.bitcast %scale_bits : i32 to f32
    %y = arith.mulf %power, %scale : f32
    return %y : f32
  }

  // A polynomial up to 1; beyond it 1 - 2 / (e^2x + 1), which no longer cancels.
  func.func private @tosac_tanh_f32(%x: f32) -> f32 {
    %one = arith.constant 1.0 : f32
    %minus_two = arith.constant -2.0 : f32
    %twice_log2e = arith.constant 2.885390043 : f32
    %a = math.absf %x : f32
    %z = arith.mulf %x, %x : f32
    %p = func.call @tosac_fit_tanh(%z) : (f32) -> f32
    %pz = arith.mulf %p, %z : f32
    %near = math.fma %pz, %a, %a : f32
    %t = arith.mulf %a, %twice_log2e : f32
    %e = func.call @tosac_approx_exp2(%t) : (f32) -> f32
    %sum = arith.addf %e, %one : f32
    %inverse = func.call @tosac_approx_reciprocal(%sum) : (f32) -> f32
    %far = math.fma %inverse, %minus_two, %one : f32
    %is_far = arith.cmpf ogt, %a, %one : f32
    %magnitude = arith.select %is_far, %far, %near : f32
    %y = math.copysign %magnitude, %x : f32
    return %y : f32
  }

  // A polynomial up to 1; beyond it 1 - 2^q, where q follows log2(erfc x). From 4 on, erf is 1.
  func.func private @tosac_erf_f32(%x: f32) -> f32 {
    %one = arith.constant 1.0 : f32
    %four = arith.constant 4.0 : f32
    %a = math.absf %x : f32
    %z = arith.mulf %x, %x : f32
    %p = func.call @tosac_fit_erf(%z) : (f32) -> f32
    %near = math.fma %p, %a, %a : f32
    %clamped = arith.minnumf %a, %four : f32
    %q = func.call @tosac_fit_log2_erfc(%clamped) : (f32) -> f32
    %erfc = func.call @tosac_approx_exp2(%q) : (f32) -> f32
    %far = arith.subf %one, %erfc : f32
    %is_far = arith.cmpf ogt, %a, %one : f32
    %magnitude = arith.select %is_far, %far, %near : f32
    %y = math.copysign %magnitude, %x : f32
    return %y : f32
  }

  func.func private @tosac_log_f32(%x: f32) -> f32 {
    %y, %low = func.call @tosac_log_pair_f32(%x) : (f32) -> (f32, f32)
    return %y : f32
  }

  // e^(y log|x|), with the exponent as a pair because e^t magnifies the error of t by |t|.
  // Zeros and infinities come out right from log's and exp's own special values.
  func.func private @tosac_powf_f32(%x: f32, %y: f32) -> f32 {
    %zero = arith.constant 0.0 : f32
    %half = arith.constant 0.5 : f32
    %one = arith.constant 1.0 : f32
    %minus_infinity = arith.constant 0xFF800000 : f32
    %nan = arith.constant 0x7FC00000 : f32
    %a = math.absf %x : f32
    %log, %log_low = func.call @tosac_log_pair_f32(%a) : (f32) -> (f32, f32)
    %t, %t_error = func.call @tosac_product_pair_f32(%y, %log) : (f32, f32) -> (f32, f32)
    %t_low = math.fma %y, %log_low, %t_error : f32
    %power = func.call @tosac_exp_of_pair_f32(%t, %t_low) : (f32, f32) -> f32
    %base_is_one = arith.cmpf oeq, %a, %one : f32
    %exponent_is_zero = arith.cmpf oeq, %y, %zero : f32
    %is_one = arith.ori %base_is_one, %exponent_is_zero : i1
    %magnitude = arith.select %is_one, %one, %power : f32
    %halved = arith.mulf %y, %half : f32
    %floor_of_half = math.floor %halved : f32
    %parity = arith.subf %halved, %floor_of_half : f32
    %is_odd = arith.cmpf oeq, %parity, %half : f32
    %signed = math.copysign %magnitude, %x : f32
    %real = arith.select %is_odd, %signed, %magnitude : f32
    %floor = math.floor %y : f32
    %is_fraction = arith.cmpf une, %floor, %y : f32
    %is_negative = arith.cmpf olt, %x, %zero : f32
    %is_finite = arith.cmpf ogt, %x, %minus_infinity : f32
    %is_finite_negative = arith.andi %is_negative, %is_finite : i1
    %is_complex = arith.andi %is_finite_negative, %is_fraction : i1
    %result = arith.select %is_complex, %nan, %real : f32
    return %result : f32
  }

  func.func private @tosac_sin_f32(%x: f32) -> f32 {
    %one = arith.constant 1.0 : f32
    %quarters = arith.constant 0 : i32
    %sine = func.call @tosac_turned_sine_f32(%x, %quarters) : (f32, i32) -> f32
    %sign = math.copysign %one, %x : f32
    %y = arith.mulf %sine, %sign : f32
    return %y : f32
  }

  func.func private @tosac_cos_f32(%x: f32) -> f32 {
    %quarters = arith.constant 1 : i32
    %y = func.call @tosac_turned_sine_f32(%x, %quarters) : (f32, i32) -> f32
    return %y : f32
  }

  // sin(|x| + turn * pi/2). Moderate angles are reduced by pi/2 held in three parts.
  func.func private @tosac_turned_sine_f32(%x: f32, %turn: i32) -> f32 {
    %one = arith.constant 1.0 : f32
    %moderate = arith.constant 65536.0 : f32
    %two_over_pi = arith.constant 0.6366197467 : f32
    %rounder = arith.constant 12582912.0 : f32  // 1.5 * 2^23 leaves n in the low bits
    %part0 = arith.constant 1.570796371 : f32
    %part1 = arith.constant -4.371138829e-08 : f32
    %part2 = arith.constant -1.715124510e-15 : f32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %a = math.absf %x : f32
    %is_large = arith.cmpf ogt, %a, %moderate : f32
    %r, %n = scf.if %is_large -> (f32, i32) {
      %reduced:2 = func.call @tosac_reduce_angle_f32(%a) : (f32) -> (f32, i32)
      scf.yield %reduced#0, %reduced#1 : f32, i32
    } else {
      %rounded = math.fma %a, %two_over_pi, %rounder : f32
      %minus_n = arith.subf %rounder, %rounded {tosac.whole} : f32
      %r0 = math.fma %minus_n, %part0, %a {tosac.fused} : f32
      %r1 = math.fma %minus_n, %part1, %r0 {tosac.fused} : f32
      %r2 = math.fma %minus_n, %part2, %r1 : f32
      %bits = arith.bitcast %rounded : f32 to i32
      scf.yield %r2, %bits : f32, i32
    }
    %quarters = arith.addi %n, %turn : i32
    %odd = arith.andi %quarters, %c1 : i32
    %is_cosine = arith.cmpi eq, %odd, %c1 : i32
    %z = arith.mulf %r, %r : f32
    %sine_series = func.call @tosac_fit_sin(%z) : (f32) -> f32
    %cosine_series = func.call @tosac_fit_cos(%z) : (f32) -> f32
    %series = arith.select %is_cosine, %cosine_series, %sine_series : f32
    %lead = arith.select %is_cosine, %one, %r : f32
    %weight = arith.mulf %lead, %z : f32
    %wave = math.fma %weight, %series, %lead : f32
    %half_turn = arith.andi %quarters, %c2 : i32
    %is_flipped = arith.cmpi eq, %half_turn, %c2 : i32
    %flipped = arith.negf %wave : f32
    %y = arith.select %is_flipped, %flipped, %wave : f32
    return %y : f32
  }

  // Splits a >= pi/4 into r + quarters * pi/2 with |r| <= pi/4, quarters modulo 4 (Payne and Hanek).
  // The significand m is multiplied by three words of 2/pi: earlier bits only add whole turns, and
  // later ones are too small to matter. The top two bits of the product count the quarters.
  func.func private @tosac_reduce_angle_f32(%a: f32) -> (f32, i32) {
    %zero = arith.constant 0.0 : f32
    %unit = arith.constant 1.462918120e-09 : f32  // pi/2 * 2^-30
    %unit_low = arith.constant -4.070940268e-17 : f32
    %low_word_weight = arith.constant 2.3283064365386963e-10 : f32  // 2^-32
    %first_exponent = arith.constant 120 : i32
    %hidden_bit = arith.constant 0x800000 : i32
    %fraction_mask = arith.constant 0x7FFFFF : i32
    %half_quarter = arith.constant 0x20000000 : i32
    %c23 = arith.constant 23 : i32
    %c30 = arith.constant 30 : i32
    %c31 = arith.constant 31 : i32
    %bits = arith.bitcast %a : f32 to i32
    %exponent = arith.shrui %bits, %c23 : i32
    %fraction = arith.andi %bits, %fraction_mask : i32
    %m = arith.ori %fraction, %hidden_bit : i32
    %offset = arith.subi %exponent, %first_exponent : i32
    %w:3 = func.call @tosac_two_over_pi_i32(%offset) : (i32) -> (i32, i32, i32)
    %p0 = arith.muli %m, %w#0 : i32
    %p1, %p1_high = arith.mului_extended %m, %w#1 : i32
    %p2, %p2_high = arith.mului_extended %m, %w#2 : i32
    %low, %overflowed = arith.addui_extended %p1, %p2_high : i32, i1
    %carry = arith.extui %overflowed : i1 to i32
    %borrow = arith.shrui %low, %c31 : i32  // the low word is read as signed below
    %carries = arith.addi %carry, %borrow : i32
    %uncarried = arith.addi %p0, %p1_high : i32
    %high = arith.addi %uncarried, %carries : i32
    %nudged = arith.addi %high, %half_quarter : i32
    %quarters = arith.shrui %nudged, %c30 : i32
    %whole = arith.shli %quarters, %c30 : i32
    %rest = arith.subi %high, %whole : i32
    %head = arith.sitofp %rest : i32 to f32
    %head_integer = arith.fptosi %head : f32 to i32
    %lost_integer = arith.subi %rest, %head_integer : i32
    %lost = arith.sitofp %lost_integer : i32 to f32
    %low_float = arith.sitofp %low : i32 to f32
    %tail = math.fma %low_float, %low_word_weight, %lost : f32
    %zero_or_nan = arith.mulf %a, %zero : f32
    %r0 = math.fma %head, %unit_low, %zero_or_nan : f32
    %r1 = math.fma %tail, %unit, %r0 : f32
    %r = math.fma %head, %unit, %r1 : f32
    return %r, %quarters : f32, i32
  }

  // With x = 2^e * m, m within a factor sqrt(2) of 1, and s = (m - 1) / (m + 1):
  // log x = e ln 2 + 2 atanh s = e ln 2 + 2s + 2s^3/3 + s^5 * series(s^2).
  func.func private @tosac_log_pair_f32(%x: f32) -> (f32, f32) {
    %zero = arith.constant 0.0 : f32
    %one = arith.constant 1.0 : f32
    %two = arith.constant 2.0 : f32
    %two_thirds = arith.constant 0.6666666865 : f32
    %two_thirds_low = arith.constant -1.986821552e-08 : f32
    %ln2 = arith.constant 0.693145751953125 : f32  // so few bits that e * ln2 is exact
    %ln2_low = arith.constant 1.428606765e-06 : f32
    %smallest_normal = arith.constant 1.17549435e-38 : f32
    %lift = arith.constant 16777216.0 : f32  // 2^24
    %lift_exponent = arith.constant 24.0 : f32
    %infinity = arith.constant 0x7F800000 : f32
    %minus_infinity = arith.constant 0xFF800000 : f32
    %nan = arith.constant 0x7FC00000 : f32
    %root_of_half = arith.constant 0x3F3504F3 : i32
    %c23 = arith.constant 23 : i32

    %is_subnormal = arith.cmpf olt, %x, %smallest_normal : f32
    %lifted = arith.mulf %x, %lift : f32
    %normal = arith.select %is_subnormal, %lifted, %x : f32
    %lifted_by = arith.select %is_subnormal, %lift_exponent, %zero : f32
    %bits = arith.bitcast %normal : f32 to i32
    %distance = arith.subi %bits, %root_of_half : i32
    %exponent = arith.shrsi %distance, %c23 : i32
    %exponent_bits = arith.shli %exponent, %c23 : i32
    %m_bits = arith.subi %bits, %exponent_bits : i32
    %m = arith.bitcast %m_bits : i32 to f32
    %lifted_e = arith.sitofp %exponent : i32 to f32
    %e = arith.subf %lifted_e, %lifted_by : f32

    %f = arith.subf %m, %one : f32
    %d = arith.addf %m, %one : f32
    %inverse = func.call @tosac_approx_reciprocal(%d) : (f32) -> f32
    %s = arith.mulf %f, %inverse : f32
    %minus_s = arith.negf %s : f32
    %rough = math.fma %minus_s, %two, %f : f32
    %remainder = math.fma %minus_s, %f, %rough {tosac.fused} : f32
    %s_low = arith.mulf %remainder, %inverse : f32

    %z, %z_low = func.call @tosac_product_pair_f32(%s, %s) : (f32, f32) -> (f32, f32)
    %cube, %cube_error = func.call @tosac_product_pair_f32(%z, %s) : (f32, f32) -> (f32, f32)
    %cube_low = math.fma %z_low, %s, %cube_error : f32
    %cubic, %low0 = func.call @tosac_product_pair_f32(%cube, %two_thirds) : (f32, f32) -> (f32, f32)
    %low1 = math.fma %cube_low, %two_thirds, %low0 : f32
    %series = func.call @tosac_fit_atanh(%z) : (f32) -> f32
    %beyond_cubic = math.fma %series, %z, %two_thirds_low : f32
    %low2 = math.fma %beyond_cubic, %cube, %low1 : f32
    %slope = math.fma %z, %two, %two : f32
    %low3 = math.fma %s_low, %slope, %low2 : f32
    %low4 = math.fma %e, %ln2_low, %low3 : f32

    %coarse = arith.mulf %e, %ln2 : f32
    %linear = arith.addf %s, %s : f32
    %sum1, %error1 = func.call @tosac_sum_pair_f32(%coarse, %linear) : (f32, f32) -> (f32, f32)
    %sum2, %error2 = func.call @tosac_sum_pair_f32(%sum1, %cubic) : (f32, f32) -> (f32, f32)
    %errors = arith.addf %error1, %error2 : f32
    %low5 = arith.addf %errors, %low4 : f32
    %log, %log_low = func.call @tosac_sum_pair_f32(%sum2, %low5) : (f32, f32) -> (f32, f32)

    %is_finite = arith.cmpf olt, %x, %infinity : f32
    %is_zero = arith.cmpf oeq, %x, %zero : f32
    %is_negative = arith.cmpf olt, %x, %zero : f32
    %of_positive = arith.select %is_finite, %log, %x : f32
    %of_unsigned = arith.select %is_zero, %minus_infinity, %of_positive : f32
    %y = arith.select %is_negative, %nan, %of_unsigned : f32
    return %y, %log_low : f32, f32
  }

  // 2^n * (1 + r + r^2 * series(r)). 2^n is applied in two halves, each a normal number. This is
  // accurate enough that a power which the type can hold, such as 10^3, comes out exactly.
  func.func private @tosac_exp_of_pair_f32(%high: f32, %low: f32) -> f32 {
    %zero = arith.constant 0.0 : f32
    %one = arith.constant 1.0 : f32
    %limit = arith.constant 110.0 : f32  // past both overflow and underflow
    %log2e = arith.constant 1.442695022 : f32
    %minus_ln2 = arith.constant -0.6931471825 : f32
    %minus_ln2_low = arith.constant 1.904654212e-09 : f32
    %rounder = arith.constant 12582912.0 : f32  // 1.5 * 2^23 leaves n in the low bits
    %c1 = arith.constant 1 : i32
    %c23 = arith.constant 23 : i32
    %twice_bias = arith.constant 254 : i32
    %a = math.absf %high : f32
    %is_outside = arith.cmpf ogt, %a, %limit : f32
    %edge = math.copysign %limit, %high : f32
    %t = arith.select %is_outside, %edge, %high : f32
    %t_low = arith.select %is_outside, %zero, %low : f32
    %rounded = math.fma %t, %log2e, %rounder : f32
    %n = arith.subf %rounded, %rounder {tosac.whole} : f32
    %r = math.fma %n, %minus_ln2, %t {tosac.fused} : f32
    %r_low = math.fma %n, %minus_ln2_low, %t_low : f32
    %linear, %linear_low = func.call @tosac_sum_pair_f32(%one, %r) : (f32, f32) -> (f32, f32)
    %square = arith.mulf %r, %r : f32
    %series = func.call @tosac_fit_exp(%r) : (f32) -> f32
    %curve = math.fma %square, %series, %linear_low : f32
    %rough = arith.addf %linear, %curve : f32
    %correction = math.fma %rough, %r_low, %curve : f32
    %power = arith.addf %linear, %correction : f32
    %rounded_bits = arith.bitcast %rounded : f32 to i32
    %exponents = arith.addi %rounded_bits, %twice_bias : i32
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

  // Exact when |a| >= |b| or a is zero.
  func.func private @tosac_sum_pair_f32(%a: f32, %b: f32) -> (f32, f32) {
    %high = arith.addf %a, %b : f32
    %taken = arith.subf %high, %a : f32
    %low = arith.subf %b, %taken : f32
    return %high, %low : f32, f32
  }

  func.func private @tosac_product_pair_f32(%a: f32, %b: f32) -> (f32, f32) {
    %high = arith.mulf %a, %b : f32
    %minus_high = arith.negf %high : f32
    %low = math.fma %a, %b, %minus_high {tosac.fused} : f32
    return %high, %low : f32, f32
  }

  //===------------------------------------- f64 -------------------------------------===//
  // Series and continued fractions, summed from their last term, need no tables. A function with
  // no comment works as its f32 namesake does.

  func.func private @tosac_exp_f64(%x: f64) -> f64 {
    %zero = arith.constant 0.0 : f64
    %y = func.call @tosac_exp_of_pair_f64(%x, %zero) : (f64, f64) -> f64
    return %y : f64
  }

  // Up to 1, Lambert's x / (1 + z / (3 + z / (5 + ...))); beyond it 1 - 2 / (e^2x + 1).
  func.func private @tosac_tanh_f64(%x: f64) -> f64 {
    %one = arith.constant 1.0 : f64
    %two = arith.constant 2.0 : f64
    %last = arith.constant 21.0 : f64
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %terms = arith.constant 9 : i32
    %a = math.absf %x : f64
    %is_far = arith.cmpf ogt, %a, %one : f64
    %magnitude = scf.if %is_far -> f64 {
      %twice = arith.addf %a, %a : f64
      %e = func.call @tosac_exp_f64(%twice) : (f64) -> f64
      %sum = arith.addf %e, %one : f64
      %gap = arith.divf %two, %sum : f64
      %far = arith.subf %one, %gap : f64
      scf.yield %far : f64
    } else {
      %z = arith.mulf %a, %a : f64
      %fraction:2 = scf.for %i = %c0 to %terms step %c1 iter_args(%rest = %last, %k = %last) -> (f64, f64) : i32 {
        %next = arith.subf %k, %two : f64
        %ratio = arith.divf %z, %rest : f64
        %sum = arith.addf %next, %ratio : f64
        scf.yield %sum, %next : f64, f64
      }
      // The outermost level as x - x z / (rest + z), which rounds less.
      %divisor = arith.addf %fraction#0, %z : f64
      %shrink = arith.divf %z, %divisor : f64
      %minus_a = arith.negf %a : f64
      %near = math.fma %minus_a, %shrink, %a : f64
      scf.yield %near : f64
    }
    %y = math.copysign %magnitude, %x : f64
    return %y : f64
  }

  // Up to 1, Taylor's 2x / sqrt(pi) * sum (-z)^k / (k! (2k + 1)); beyond it Laplace's
  // erfc x = e^-z / sqrt(pi) / (x + (1/2) / (x + (2/2) / (x + ...))).
  func.func private @tosac_erf_f64(%x: f64) -> f64 {
    %zero = arith.constant 0.0 : f64
    %half = arith.constant 0.5 : f64
    %one = arith.constant 1.0 : f64
    %two = arith.constant 2.0 : f64
    %root_of_pi = arith.constant 1.772453850905516 : f64
    %slope = arith.constant 1.1283791670955126 : f64
    %slope_less_one = arith.constant 0.12837916709551257 : f64
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %near_terms = arith.constant 19 : i32
    %far_terms = arith.constant 200 : i32
    %a = math.absf %x : f64
    %z = arith.mulf %a, %a : f64
    %minus_z = arith.negf %z : f64
    %is_far = arith.cmpf ogt, %a, %one : f64
    %magnitude = scf.if %is_far -> f64 {
      %fraction = scf.for %i = %c0 to %far_terms step %c1 iter_args(%rest = %a) -> f64 : i32 {
        %term = arith.subi %far_terms, %i : i32
        %k = arith.sitofp %term : i32 to f64
        %ratio = arith.divf %k, %rest : f64
        %sum = math.fma %ratio, %half, %a : f64
        scf.yield %sum : f64
      }
      %bell = func.call @tosac_exp_f64(%minus_z) : (f64) -> f64
      %divisor = arith.mulf %fraction, %root_of_pi : f64
      %erfc = arith.divf %bell, %divisor : f64
      %far = arith.subf %one, %erfc : f64
      scf.yield %far : f64
    } else {
      %series = scf.for %i = %c0 to %near_terms step %c1 iter_args(%rest = %zero) -> f64 : i32 {
        %term = arith.subi %near_terms, %i : i32
        %k = arith.sitofp %term : i32 to f64
        %odd = math.fma %k, %two, %one : f64
        %coefficient = arith.divf %one, %odd : f64
        %sum = arith.addf %coefficient, %rest : f64
        %ratio = arith.divf %minus_z, %k : f64
        %scaled = arith.mulf %sum, %ratio : f64
        scf.yield %scaled : f64
      }
      %excess = math.fma %series, %slope, %slope_less_one : f64
      %near = math.fma %excess, %a, %a : f64
      scf.yield %near : f64
    }
    %y = math.copysign %magnitude, %x : f64
    return %y : f64
  }

  func.func private @tosac_log_f64(%x: f64) -> f64 {
    %y, %low = func.call @tosac_log_pair_f64(%x) : (f64) -> (f64, f64)
    return %y : f64
  }

  func.func private @tosac_powf_f64(%x: f64, %y: f64) -> f64 {
    %zero = arith.constant 0.0 : f64
    %half = arith.constant 0.5 : f64
    %one = arith.constant 1.0 : f64
    %minus_infinity = arith.constant 0xFFF0000000000000 : f64
    %nan = arith.constant 0x7FF8000000000000 : f64
    %a = math.absf %x : f64
    %log, %log_low = func.call @tosac_log_pair_f64(%a) : (f64) -> (f64, f64)
    %t, %t_error = func.call @tosac_product_pair_f64(%y, %log) : (f64, f64) -> (f64, f64)
    %t_low = math.fma %y, %log_low, %t_error : f64
    %power = func.call @tosac_exp_of_pair_f64(%t, %t_low) : (f64, f64) -> f64
    %base_is_one = arith.cmpf oeq, %a, %one : f64
    %exponent_is_zero = arith.cmpf oeq, %y, %zero : f64
    %is_one = arith.ori %base_is_one, %exponent_is_zero : i1
    %magnitude = arith.select %is_one, %one, %power : f64
    %halved = arith.mulf %y, %half : f64
    %floor_of_half = math.floor %halved : f64
    %parity = arith.subf %halved, %floor_of_half : f64
    %is_odd = arith.cmpf oeq, %parity, %half : f64
    %signed = math.copysign %magnitude, %x : f64
    %real = arith.select %is_odd, %signed, %magnitude : f64
    %floor = math.floor %y : f64
    %is_fraction = arith.cmpf une, %floor, %y : f64
    %is_negative = arith.cmpf olt, %x, %zero : f64
    %is_finite = arith.cmpf ogt, %x, %minus_infinity : f64
    %is_finite_negative = arith.andi %is_negative, %is_finite : i1
    %is_complex = arith.andi %is_finite_negative, %is_fraction : i1
    %result = arith.select %is_complex, %nan, %real : f64
    return %result : f64
  }

  func.func private @tosac_sin_f64(%x: f64) -> f64 {
    %one = arith.constant 1.0 : f64
    %quarters = arith.constant 0 : i64
    %sine = func.call @tosac_turned_sine_f64(%x, %quarters) : (f64, i64) -> f64
    %sign = math.copysign %one, %x : f64
    %y = arith.mulf %sine, %sign : f64
    return %y : f64
  }

  func.func private @tosac_cos_f64(%x: f64) -> f64 {
    %quarters = arith.constant 1 : i64
    %y = func.call @tosac_turned_sine_f64(%x, %quarters) : (f64, i64) -> f64
    return %y : f64
  }

  // Both Taylor series are lead * (1 - z / (k (k + 1)) * (1 - ...)), over even k for the sine.
  func.func private @tosac_turned_sine_f64(%x: f64, %turn: i64) -> f64 {
    %one = arith.constant 1.0 : f64
    %two = arith.constant 2.0 : f64
    %eighth_turn = arith.constant 0.7853981633974483 : f64
    %last_odd = arith.constant 17.0 : f64
    %last_even = arith.constant 18.0 : f64
    %c0 = arith.constant 0 : i64
    %c1 = arith.constant 1 : i64
    %c2 = arith.constant 2 : i64
    %terms = arith.constant 9 : i64
    %a = math.absf %x : f64
    %is_large = arith.cmpf ogt, %a, %eighth_turn : f64
    %r, %n = scf.if %is_large -> (f64, i64) {
      %reduced:2 = func.call @tosac_reduce_angle_f64(%a) : (f64) -> (f64, i64)
      scf.yield %reduced#0, %reduced#1 : f64, i64
    } else {
      scf.yield %a, %c0 : f64, i64
    }
    %quarters = arith.addi %n, %turn : i64
    %odd = arith.andi %quarters, %c1 : i64
    %is_cosine = arith.cmpi eq, %odd, %c1 : i64
    %lead = arith.select %is_cosine, %one, %r : f64
    %last = arith.select %is_cosine, %last_odd, %last_even : f64
    %z = arith.mulf %r, %r : f64
    %minus_z = arith.negf %z : f64
    %series:2 = scf.for %i = %c0 to %terms step %c1 iter_args(%rest = %one, %k = %last) -> (f64, f64) : i64 {
      %divisor = math.fma %k, %k, %k : f64
      %ratio = arith.divf %minus_z, %divisor : f64
      %sum = math.fma %ratio, %rest, %one : f64
      %next = arith.subf %k, %two : f64
      scf.yield %sum, %next : f64, f64
    }
    %wave = arith.mulf %lead, %series#0 : f64
    %half_turn = arith.andi %quarters, %c2 : i64
    %is_flipped = arith.cmpi eq, %half_turn, %c2 : i64
    %flipped = arith.negf %wave : f64
    %y = arith.select %is_flipped, %flipped, %wave : f64
    return %y : f64
  }

  func.func private @tosac_reduce_angle_f64(%a: f64) -> (f64, i64) {
    %zero = arith.constant 0.0 : f64
    %unit = arith.constant 3.4061215800865545e-19 : f64  // pi/2 * 2^-62
    %unit_low = arith.constant 1.3277647201629795e-35 : f64
    %low_word_weight = arith.constant 5.421010862427522e-20 : f64  // 2^-64
    %first_exponent = arith.constant 1013 : i64
    %hidden_bit = arith.constant 0x10000000000000 : i64
    %fraction_mask = arith.constant 0xFFFFFFFFFFFFF : i64
    %half_quarter = arith.constant 0x2000000000000000 : i64
    %c52 = arith.constant 52 : i64
    %c62 = arith.constant 62 : i64
    %c63 = arith.constant 63 : i64
    %bits = arith.bitcast %a : f64 to i64
    %exponent = arith.shrui %bits, %c52 : i64
    %fraction = arith.andi %bits, %fraction_mask : i64
    %m = arith.ori %fraction, %hidden_bit : i64
    %offset = arith.subi %exponent, %first_exponent : i64
    %w:3 = func.call @tosac_two_over_pi_i64(%offset) : (i64) -> (i64, i64, i64)
    %p0 = arith.muli %m, %w#0 : i64
    %p1, %p1_high = arith.mului_extended %m, %w#1 : i64
    %p2, %p2_high = arith.mului_extended %m, %w#2 : i64
    %low, %overflowed = arith.addui_extended %p1, %p2_high : i64, i1
    %carry = arith.extui %overflowed : i1 to i64
    %borrow = arith.shrui %low, %c63 : i64  // the low word is read as signed below
    %carries = arith.addi %carry, %borrow : i64
    %uncarried = arith.addi %p0, %p1_high : i64
    %high = arith.addi %uncarried, %carries : i64
    %nudged = arith.addi %high, %half_quarter : i64
    %quarters = arith.shrui %nudged, %c62 : i64
    %whole = arith.shli %quarters, %c62 : i64
    %rest = arith.subi %high, %whole : i64
    %head = arith.sitofp %rest : i64 to f64
    %head_integer = arith.fptosi %head : f64 to i64
    %lost_integer = arith.subi %rest, %head_integer : i64
    %lost = arith.sitofp %lost_integer : i64 to f64
    %low_float = arith.sitofp %low : i64 to f64
    %tail = math.fma %low_float, %low_word_weight, %lost : f64
    %zero_or_nan = arith.mulf %a, %zero : f64
    %r0 = math.fma %head, %unit_low, %zero_or_nan : f64
    %r1 = math.fma %tail, %unit, %r0 : f64
    %r = math.fma %head, %unit, %r1 : f64
    return %r, %quarters : f64, i64
  }

  func.func private @tosac_log_pair_f64(%x: f64) -> (f64, f64) {
    %zero = arith.constant 0.0 : f64
    %one = arith.constant 1.0 : f64
    %two = arith.constant 2.0 : f64
    %two_thirds = arith.constant 0.6666666666666666 : f64
    %two_thirds_low = arith.constant 3.700743415417188e-17 : f64
    %ln2 = arith.constant 0.6931471805592082 : f64  // so few bits that e * ln2 is exact
    %ln2_low = arith.constant 7.371002565167799e-13 : f64
    %smallest_normal = arith.constant 2.2250738585072014e-308 : f64
    %lift = arith.constant 9007199254740992.0 : f64  // 2^53
    %lift_exponent = arith.constant 53.0 : f64
    %infinity = arith.constant 0x7FF0000000000000 : f64
    %minus_infinity = arith.constant 0xFFF0000000000000 : f64
    %nan = arith.constant 0x7FF8000000000000 : f64
    %root_of_half = arith.constant 0x3FE6A09E667F3BCD : i64
    %c52 = arith.constant 52 : i64

    %is_subnormal = arith.cmpf olt, %x, %smallest_normal : f64
    %lifted = arith.mulf %x, %lift : f64
    %normal = arith.select %is_subnormal, %lifted, %x : f64
    %lifted_by = arith.select %is_subnormal, %lift_exponent, %zero : f64
    %bits = arith.bitcast %normal : f64 to i64
    %distance = arith.subi %bits, %root_of_half : i64
    %exponent = arith.shrsi %distance, %c52 : i64
    %exponent_bits = arith.shli %exponent, %c52 : i64
    %m_bits = arith.subi %bits, %exponent_bits : i64
    %m = arith.bitcast %m_bits : i64 to f64
    %lifted_e = arith.sitofp %exponent : i64 to f64
    %e = arith.subf %lifted_e, %lifted_by : f64

    %f = arith.subf %m, %one : f64
    %d = arith.addf %m, %one : f64
    %inverse = arith.divf %one, %d : f64
    %s = arith.mulf %f, %inverse : f64
    %minus_s = arith.negf %s : f64
    %rough = math.fma %minus_s, %two, %f : f64
    %remainder = math.fma %minus_s, %f, %rough {tosac.fused} : f64
    %s_low = arith.mulf %remainder, %inverse : f64

    %z, %z_low = func.call @tosac_product_pair_f64(%s, %s) : (f64, f64) -> (f64, f64)
    %cube, %cube_error = func.call @tosac_product_pair_f64(%z, %s) : (f64, f64) -> (f64, f64)
    %cube_low = math.fma %z_low, %s, %cube_error : f64
    %cubic, %low0 = func.call @tosac_product_pair_f64(%cube, %two_thirds) : (f64, f64) -> (f64, f64)
    %low1 = math.fma %cube_low, %two_thirds, %low0 : f64
    %series = func.call @tosac_atanh_series_f64(%z) : (f64) -> f64
    %beyond_cubic = math.fma %series, %z, %two_thirds_low : f64
    %low2 = math.fma %beyond_cubic, %cube, %low1 : f64
    %shrink = arith.subf %one, %z : f64
    %slope = arith.divf %two, %shrink : f64
    %low3 = math.fma %s_low, %slope, %low2 : f64
    %low4 = math.fma %e, %ln2_low, %low3 : f64

    %coarse = arith.mulf %e, %ln2 : f64
    %linear = arith.addf %s, %s : f64
    %sum1, %error1 = func.call @tosac_sum_pair_f64(%coarse, %linear) : (f64, f64) -> (f64, f64)
    %sum2, %error2 = func.call @tosac_sum_pair_f64(%sum1, %cubic) : (f64, f64) -> (f64, f64)
    %errors = arith.addf %error1, %error2 : f64
    %low5 = arith.addf %errors, %low4 : f64
    %log, %log_low = func.call @tosac_sum_pair_f64(%sum2, %low5) : (f64, f64) -> (f64, f64)

    %is_finite = arith.cmpf olt, %x, %infinity : f64
    %is_zero = arith.cmpf oeq, %x, %zero : f64
    %is_negative = arith.cmpf olt, %x, %zero : f64
    %of_positive = arith.select %is_finite, %log, %x : f64
    %of_unsigned = arith.select %is_zero, %minus_infinity, %of_positive : f64
    %y = arith.select %is_negative, %nan, %of_unsigned : f64
    return %y, %log_low : f64, f64
  }

  func.func private @tosac_exp_of_pair_f64(%high: f64, %low: f64) -> f64 {
    %zero = arith.constant 0.0 : f64
    %one = arith.constant 1.0 : f64
    %limit = arith.constant 750.0 : f64  // past both overflow and underflow
    %log2e = arith.constant 1.4426950408889634 : f64
    %minus_ln2 = arith.constant -0.6931471805599453 : f64
    %minus_ln2_low = arith.constant -2.3190468138462996e-17 : f64
    %rounder = arith.constant 6755399441055744.0 : f64  // 1.5 * 2^52 leaves n in the low bits
    %c1 = arith.constant 1 : i64
    %c52 = arith.constant 52 : i64
    %twice_bias = arith.constant 2046 : i64
    %a = math.absf %high : f64
    %is_outside = arith.cmpf ogt, %a, %limit : f64
    %edge = math.copysign %limit, %high : f64
    %t = arith.select %is_outside, %edge, %high : f64
    %t_low = arith.select %is_outside, %zero, %low : f64
    %rounded = math.fma %t, %log2e, %rounder : f64
    %n = arith.subf %rounded, %rounder : f64
    %r = math.fma %n, %minus_ln2, %t {tosac.fused} : f64
    %r_low = math.fma %n, %minus_ln2_low, %t_low : f64
    %linear, %linear_low = func.call @tosac_sum_pair_f64(%one, %r) : (f64, f64) -> (f64, f64)
    %square = arith.mulf %r, %r : f64
    %series = func.call @tosac_exp_series_f64(%r) : (f64) -> f64
    %curve = math.fma %square, %series, %linear_low : f64
    %rough = arith.addf %linear, %curve : f64
    %correction = math.fma %rough, %r_low, %curve : f64
    %power = arith.addf %linear, %correction : f64
    %rounded_bits = arith.bitcast %rounded : f64 to i64
    %exponents = arith.addi %rounded_bits, %twice_bias : i64
    %exponent1 = arith.shrui %exponents, %c1 : i64
    %exponent2 = arith.subi %exponents, %exponent1 : i64
    %bits1 = arith.shli %exponent1, %c52 : i64
    %bits2 = arith.shli %exponent2, %c52 : i64
    %scale1 = arith.bitcast %bits1 : i64 to f64
    %scale2 = arith.bitcast %bits2 : i64 to f64
    %halfway = arith.mulf %power, %scale1 : f64
    %y = arith.mulf %halfway, %scale2 : f64
    return %y : f64
  }

  func.func private @tosac_sum_pair_f64(%a: f64, %b: f64) -> (f64, f64) {
    %high = arith.addf %a, %b : f64
    %taken = arith.subf %high, %a : f64
    %low = arith.subf %b, %taken : f64
    return %high, %low : f64, f64
  }

  func.func private @tosac_product_pair_f64(%a: f64, %b: f64) -> (f64, f64) {
    %high = arith.mulf %a, %b : f64
    %minus_high = arith.negf %high : f64
    %low = math.fma %a, %b, %minus_high {tosac.fused} : f64
    return %high, %low : f64, f64
  }

  // 2/5 + 2z/7 + 2z^2/9 + ...
  func.func private @tosac_atanh_series_f64(%z: f64) -> f64 {
    %zero = arith.constant 0.0 : f64
    %two = arith.constant 2.0 : f64
    %last = arith.constant 25.0 : f64
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %terms = arith.constant 11 : i32
    %series:2 = scf.for %i = %c0 to %terms step %c1 iter_args(%rest = %zero, %k = %last) -> (f64, f64) : i32 {
      %coefficient = arith.divf %two, %k : f64
      %sum = math.fma %rest, %z, %coefficient : f64
      %next = arith.subf %k, %two : f64
      scf.yield %sum, %next : f64, f64
    }
    return %series#0 : f64
  }

  // 1/2! + r/3! + r^2/4! + ...
  func.func private @tosac_exp_series_f64(%r: f64) -> f64 {
    %zero = arith.constant 0.0 : f64
    %one = arith.constant 1.0 : f64
    %last = arith.constant 14.0 : f64
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %terms = arith.constant 13 : i32
    %series:2 = scf.for %i = %c0 to %terms step %c1 iter_args(%rest = %zero, %k = %last) -> (f64, f64) : i32 {
      %sum = math.fma %rest, %r, %one : f64
      %inverse = arith.divf %one, %k : f64
      %scaled = arith.mulf %sum, %inverse : f64
      %next = arith.subf %k, %one : f64
      scf.yield %scaled, %next : f64, f64
    }
    return %series#0 : f64
  }

  //===------------------ Tables, written by scripts/fit-math-tables ------------------===//

  // tanh x = x + x^3 p(x^2) on [0, 1], to 4.7e-09.
  func.func private @tosac_fit_tanh(%x: f32) -> f32 {
    %c0 = arith.constant -3.33332956e-01 : f32
    %c1 = arith.constant 1.33323461e-01 : f32
    %c2 = arith.constant -5.38798459e-02 : f32
    %c3 = arith.constant 2.14866716e-02 : f32
    %c4 = arith.constant -7.94599205e-03 : f32
    %c5 = arith.constant 2.30119540e-03 : f32
    %c6 = arith.constant -3.58381483e-04 : f32
    %p5 = math.fma %c6, %x, %c5 : f32
    %p4 = math.fma %p5, %x, %c4 : f32
    %p3 = math.fma %p4, %x, %c3 : f32
    %p2 = math.fma %p3, %x, %c2 : f32
    %p1 = math.fma %p2, %x, %c1 : f32
    %p0 = math.fma %p1, %x, %c0 : f32
    return %p0 : f32
  }

  // erf x = x + x p(x^2) on [0, 1], to 1.4e-09.
  func.func private @tosac_fit_erf(%x: f32) -> f32 {
    %c0 = arith.constant 1.28379166e-01 : f32
    %c1 = arith.constant -3.76126260e-01 : f32
    %c2 = arith.constant 1.12835787e-01 : f32
    %c3 = arith.constant -2.68533472e-02 : f32
    %c4 = arith.constant 5.18716220e-03 : f32
    %c5 = arith.constant -7.99785310e-04 : f32
    %c6 = arith.constant 7.80690316e-05 : f32
    %p5 = math.fma %c6, %x, %c5 : f32
    %p4 = math.fma %p5, %x, %c4 : f32
    %p3 = math.fma %p4, %x, %c3 : f32
    %p2 = math.fma %p3, %x, %c2 : f32
    %p1 = math.fma %p2, %x, %c1 : f32
    %p0 = math.fma %p1, %x, %c0 : f32
    return %p0 : f32
  }

  // erfc x = 2^p(x) on [1, 4], to 1.1e-09.
  func.func private @tosac_fit_log2_erfc(%x: f32) -> f32 {
    %c0 = arith.constant -4.94986307e-04 : f32
    %c1 = arith.constant -1.62603712e+00 : f32
    %c2 = arith.constant -9.20662522e-01 : f32
    %c3 = arith.constant -1.48739815e-01 : f32
    %c4 = arith.constant 3.15002501e-02 : f32
    %c5 = arith.constant -4.25127288e-03 : f32
    %c6 = arith.constant 2.68761272e-04 : f32
    %p5 = math.fma %c6, %x, %c5 : f32
    %p4 = math.fma %p5, %x, %c4 : f32
    %p3 = math.fma %p4, %x, %c3 : f32
    %p2 = math.fma %p3, %x, %c2 : f32
    %p1 = math.fma %p2, %x, %c1 : f32
    %p0 = math.fma %p1, %x, %c0 : f32
    return %p0 : f32
  }

  // sin x = x + x^3 p(x^2) on [0, 0.79], to 4.2e-09.
  func.func private @tosac_fit_sin(%x: f32) -> f32 {
    %c0 = arith.constant -1.66666538e-01 : f32
    %c1 = arith.constant 8.33210628e-03 : f32
    %c2 = arith.constant -1.95078464e-04 : f32
    %p1 = math.fma %c2, %x, %c1 : f32
    %p0 = math.fma %p1, %x, %c0 : f32
    return %p0 : f32
  }

  // cos x = 1 + x^2 p(x^2) on [0, 0.79], to 1.3e-10.
  func.func private @tosac_fit_cos(%x: f32) -> f32 {
    %c0 = arith.constant -5.00000000e-01 : f32
    %c1 = arith.constant 4.16666456e-02 : f32
    %c2 = arith.constant -1.38873036e-03 : f32
    %c3 = arith.constant 2.44312014e-05 : f32
    %p2 = math.fma %c3, %x, %c2 : f32
    %p1 = math.fma %p2, %x, %c1 : f32
    %p0 = math.fma %p1, %x, %c0 : f32
    return %p0 : f32
  }

  // 2 atanh x = 2x + 2x^3/3 + x^5 p(x^2) on [0, 0.172], to 8.8e-12.
  func.func private @tosac_fit_atanh(%x: f32) -> f32 {
    %c0 = arith.constant 4.00001556e-01 : f32
    %c1 = arith.constant 2.85467714e-01 : f32
    %c2 = arith.constant 2.34275788e-01 : f32
    %p1 = math.fma %c2, %x, %c1 : f32
    %p0 = math.fma %p1, %x, %c0 : f32
    return %p0 : f32
  }

  // e^x = 1 + x + x^2 p(x) on [-0.35, 0.35], to 3.4e-09.
  func.func private @tosac_fit_exp(%x: f32) -> f32 {
    %c0 = arith.constant 4.99999940e-01 : f32
    %c1 = arith.constant 1.66665167e-01 : f32
    %c2 = arith.constant 4.16682735e-02 : f32
    %c3 = arith.constant 8.36924743e-03 : f32
    %c4 = arith.constant 1.38216163e-03 : f32
    %p3 = math.fma %c4, %x, %c3 : f32
    %p2 = math.fma %p3, %x, %c2 : f32
    %p1 = math.fma %p2, %x, %c1 : f32
    %p0 = math.fma %p1, %x, %c0 : f32
    return %p0 : f32
  }

  // Three words of 2/pi from the given bit on, where the first word is its whole part.
  func.func private @tosac_two_over_pi_i32(%offset: i32) -> (i32, i32, i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %width = arith.constant 32 : i32
    %last_bit = arith.constant 31 : i32
    %t0 = arith.constant 0x00000000 : i32
    %t1 = arith.constant 0xA2F9836E : i32
    %t2 = arith.constant 0x4E441529 : i32
    %t3 = arith.constant 0xFC2757D1 : i32
    %t4 = arith.constant 0xF534DDC0 : i32
    %t5 = arith.constant 0xDB629599 : i32
    %t6 = arith.constant 0x3C439041 : i32
    %t7 = arith.constant 0xFE5163AB : i32
    %skipped = arith.divui %offset, %width : i32
    %shift = arith.andi %offset, %last_bit : i32
    %back = arith.subi %last_bit, %shift : i32
    %w:8 = scf.for %i = %c0 to %skipped step %c1
        iter_args(%s0 = %t0, %s1 = %t1, %s2 = %t2, %s3 = %t3, %s4 = %t4, %s5 = %t5, %s6 = %t6, %s7 = %t7)
        -> (i32, i32, i32, i32, i32, i32, i32, i32) : i32 {
      scf.yield %s1, %s2, %s3, %s4, %s5, %s6, %s7, %c0
          : i32, i32, i32, i32, i32, i32, i32, i32
    }
    %high0 = arith.shli %w#0, %shift : i32
    %halved0 = arith.shrui %w#1, %c1 : i32
    %low0 = arith.shrui %halved0, %back : i32
    %word0 = arith.ori %high0, %low0 : i32
    %high1 = arith.shli %w#1, %shift : i32
    %halved1 = arith.shrui %w#2, %c1 : i32
    %low1 = arith.shrui %halved1, %back : i32
    %word1 = arith.ori %high1, %low1 : i32
    %high2 = arith.shli %w#2, %shift : i32
    %halved2 = arith.shrui %w#3, %c1 : i32
    %low2 = arith.shrui %halved2, %back : i32
    %word2 = arith.ori %high2, %low2 : i32
    return %word0, %word1, %word2 : i32, i32, i32
  }

  // Three words of 2/pi from the given bit on, where the first word is its whole part.
  func.func private @tosac_two_over_pi_i64(%offset: i64) -> (i64, i64, i64) {
    %c0 = arith.constant 0 : i64
    %c1 = arith.constant 1 : i64
    %width = arith.constant 64 : i64
    %last_bit = arith.constant 63 : i64
    %t0 = arith.constant 0x0000000000000000 : i64
    %t1 = arith.constant 0xA2F9836E4E441529 : i64
    %t2 = arith.constant 0xFC2757D1F534DDC0 : i64
    %t3 = arith.constant 0xDB6295993C439041 : i64
    %t4 = arith.constant 0xFE5163ABDEBBC561 : i64
    %t5 = arith.constant 0xB7246E3A424DD2E0 : i64
    %t6 = arith.constant 0x06492EEA09D1921C : i64
    %t7 = arith.constant 0xFE1DEB1CB129A73E : i64
    %t8 = arith.constant 0xE88235F52EBB4484 : i64
    %t9 = arith.constant 0xE99C7026B45F7E41 : i64
    %t10 = arith.constant 0x3991D639835339F4 : i64
    %t11 = arith.constant 0x9C845F8BBDF9283B : i64
    %t12 = arith.constant 0x1FF897FFDE05980F : i64
    %t13 = arith.constant 0xEF2F118B5A0A6D1F : i64
    %t14 = arith.constant 0x6D367ECF27CB09B7 : i64
    %t15 = arith.constant 0x4F463F669E5FEA2D : i64
    %t16 = arith.constant 0x7527BAC7EBE5F17B : i64
    %t17 = arith.constant 0x3D0739F78A5292EA : i64
    %t18 = arith.constant 0x6BFB5FB11F8D5D08 : i64
    %t19 = arith.constant 0x56033046FC7B6BAB : i64
    %skipped = arith.divui %offset, %width : i64
    %shift = arith.andi %offset, %last_bit : i64
    %back = arith.subi %last_bit, %shift : i64
    %w:20 = scf.for %i = %c0 to %skipped step %c1
        iter_args(%s0 = %t0, %s1 = %t1, %s2 = %t2, %s3 = %t3, %s4 = %t4, %s5 = %t5, %s6 = %t6, %s7 = %t7, %s8 = %t8, %s9 = %t9, %s10 = %t10, %s11 = %t11, %s12 = %t12, %s13 = %t13, %s14 = %t14, %s15 = %t15, %s16 = %t16, %s17 = %t17, %s18 = %t18, %s19 = %t19)
        -> (i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64) : i64 {
      scf.yield %s1, %s2, %s3, %s4, %s5, %s6, %s7, %s8, %s9, %s10, %s11, %s12, %s13, %s14, %s15, %s16, %s17, %s18, %s19, %c0
          : i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64
    }
    %high0 = arith.shli %w#0, %shift : i64
    %halved0 = arith.shrui %w#1, %c1 : i64
    %low0 = arith.shrui %halved0, %back : i64
    %word0 = arith.ori %high0, %low0 : i64
    %high1 = arith.shli %w#1, %shift : i64
    %halved1 = arith.shrui %w#2, %c1 : i64
    %low1 = arith.shrui %halved1, %back : i64
    %word1 = arith.ori %high1, %low1 : i64
    %high2 = arith.shli %w#2, %shift : i64
    %halved2 = arith.shrui %w#3, %c1 : i64
    %low2 = arith.shrui %halved2, %back : i64
    %word2 = arith.ori %high2, %low2 : i64
    return %word0, %word1, %word2 : i64, i64, i64
  }
}
