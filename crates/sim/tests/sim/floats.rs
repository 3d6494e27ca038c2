use crate::harness::check_results;

#[test]
fn arithmetic_rounds_as_asked() {
    check_results(
        "add.f32 %r0, 1.0, 0f33800000 => 3f800000
        add.rp.f32 %r0, 1.0, 0f00000001 => 3f800001
        sub.rz.f32 %r0, 1.0, 0f00000001 => 3f7fffff
        sub.rm.f32 %r0, 1.0, 1.0 => 80000000
        mul.rz.f32 %r0, 0f7f000000, 4.0 => 7f7fffff
        fma.rn.f32 %r0, 0f3f800001, 0f3f800001, 0fbf800002 => 28800000
        fma.rm.f32 %r0, 0f3f800001, 0fbf800001, 0.0 => bf800003
        div.rn.f32 %r0, 1.0, 3.0 => 3eaaaaab
        div.rz.f32 %r0, 1.0, 3.0 => 3eaaaaaa
        rcp.rm.f32 %r0, 3.0 => 3eaaaaaa
        sqrt.rn.f32 %r0, 2.0 => 3fb504f3
        sqrt.rp.f32 %r0, 2.0 => 3fb504f4
        sqrt.rp.f32 %r0, 4.0 => 40000000
        sqrt.rn.f64 %d0, 2.0 => 3ff6a09e667f3bcd
        sqrt.rz.f64 %d0, 2.0 => 3ff6a09e667f3bcc
        div.rp.f64 %d0, 1.0, 3.0 => 3fd5555555555556
        fma.rn.f64 %d0, 0d3ff0000000000001, 0d3ff0000000000001, 0dbff0000000000002 => 3970000000000000",
    );
}

#[test]
fn subnormals_saturation_and_nan() {
    check_results(
        "mul.f32 %r0, 0f00800000, -0.5 => 80400000
        mul.ftz.f32 %r0, 0f00800000, -0.5 => 80000000
        mul.ftz.f32 %r0, 0f00400000, 4.0 => 0
        neg.ftz.f32 %r0, 0f00000001 => 80000000
        add.sat.f32 %r0, 0.75, 0.75 => 3f800000
        mul.sat.f32 %r0, 0f7f800000, 0.0 => 0
        mul.f32 %r0, 0f7f800000, 0.0 => 7fffffff
        sqrt.rn.f32 %r0, -1.0 => 7fffffff",
    );
}

#[test]
fn halves_round_once() {
    check_results(
        "mov.b16 %h1, 0x3c01; mov.b16 %h2, 0x1000; add.f16 %h0, %h1, %h2 => 3c02
        mov.b32 %r1, 0x7bff4000; mul.rn.f16x2 %r0, %r1, %r1 => 7c004400
        mov.b16 %h1, 0x3c01; mov.b16 %h2, 0xbc02; fma.rn.f16 %h0, %h1, %h1, %h2 => 10
        mov.b16 %h1, 0x3c01; mov.b16 %h2, 0xbc02; fma.rn.ftz.f16 %h0, %h1, %h1, %h2 => 0
        mov.b16 %h1, 0x3fc0; mov.b16 %h2, 0x3f83; mov.b16 %h3, 1; fma.rn.bf16 %h0, %h1, %h2, %h3 => 3fc5
        mov.b16 %h1, 0x3fc0; mov.b16 %h2, 0x3f83; mul.bf16 %h0, %h1, %h2 => 3fc4
        mov.b32 %r1, 0xbf003f80; fma.rn.relu.bf16x2 %r0, %r1, %r1, %r1 => 4000
        mov.b32 %r1, 0xbc003c00; neg.f16x2 %r0, %r1 => 3c00bc00
        mov.b16 %h1, 0xbf80; abs.bf16 %h0, %h1 => 3f80
        mov.b32 %r1, 0xbc004200; ex2.approx.f16x2 %r0, %r1 => 38004800",
    );
}

#[test]
fn extrema_and_signs() {
    check_results(
        "min.f32 %r0, 0f7fc00000, 1.0 => 3f800000
        max.f32 %r0, 1.0, 0f7fc00000 => 3f800000
        max.f32 %r0, 0f7fc00000, 0fffc00000 => 7fffffff
        min.NaN.f32 %r0, 1.0, 0f7fc00000 => 7fffffff
        max.NaN.f32 %r0, 0f7fc00000, 1.0 => 7fffffff
        min.f32 %r0, 0.0, -0.0 => 80000000
        max.f32 %r0, -0.0, 0.0 => 0
        max.f64 %d0, -2.0, -1.0 => bff0000000000000
        max.xorsign.abs.f32 %r0, -2.0, 1.0 => c0000000
        mov.b32 %r1, 0x7e003c00; mov.b32 %r2, 0x40004000; max.NaN.f16x2 %r0, %r1, %r2 => 7fff4000
        copysign.f32 %r0, -1.0, 2.0 => c0000000
        copysign.f64 %d0, 1.0, -2.0 => 4000000000000000
        abs.f64 %d0, -1.0 => 3ff0000000000000",
    );
}

#[test]
fn approximations() {
    check_results(
        "ex2.approx.f32 %r0, 0.5 => 3fb504f3
        ex2.approx.f32 %r0, -127.0 => 400000
        ex2.approx.ftz.f32 %r0, -127.0 => 0
        lg2.approx.f32 %r0, 8.0 => 40400000
        lg2.approx.ftz.f32 %r0, 0f00000001 => ff800000
        rsqrt.approx.f32 %r0, 0.25 => 40000000
        rsqrt.approx.f64 %d0, 4.0 => 3fe0000000000000
        rcp.approx.ftz.f32 %r0, -0.0 => ff800000
        sqrt.approx.f32 %r0, 9.0 => 40400000
        sin.approx.f32 %r0, 1.0 => 3f576aa4
        cos.approx.f32 %r0, 0.0 => 3f800000
        tanh.approx.f32 %r0, -46.0 => bf800000
        div.approx.f32 %r0, 6.0, 4.0 => 3fc00000
        div.approx.f32 %r0, 0f7f000000, 0f7f000000 => 0
        div.full.f32 %r0, 0f7f000000, 0f7f000000 => 3f800000",
    );
}

#[test]
fn comparisons_know_nan() {
    check_results(
        "setp.ne.f32 %p0, 0f7fc00000, 1.0 => 0
        setp.neu.f32 %p0, 0f7fc00000, 1.0 => 1
        setp.geu.f64 %p0, 0.0, 1.0 => 0
        setp.nan.f32 %p0, 1.0, 0f7fc00000 => 1
        setp.num.f32 %p0, 1.0, 0f7f800000 => 1
        setp.eq.f32 %p0, 0.0, -0.0 => 1
        setp.gt.f32 %p0, 0f00000001, 0.0 => 1
        setp.gt.ftz.f32 %p0, 0f00000001, 0.0 => 0
        mov.b32 %r1, 0x3c004000; mov.b32 %r2, 0x40003c00; setp.lt.f16x2 %p0|%p1, %r1, %r2 => 0
        mov.b32 %r1, 0x3c004000; mov.b32 %r2, 0x40003c00; setp.lt.f16x2 %p1|%p2, %r1, %r2; mov.pred %p0, %p2 => 1
        mov.b32 %r1, 0x3c004000; mov.b32 %r2, 0x40003c00; set.lt.f16x2.f16x2 %r0, %r1, %r2 => 3c000000
        mov.b32 %r1, 0x3f804000; mov.b32 %r2, 0x40003f80; set.gt.u32.bf16x2 %r0, %r1, %r2 => ffff
        testp.finite.f32 %p0, 0f7f800000 => 0
        testp.infinite.f64 %p0, 0dfff0000000000000 => 1
        testp.notanumber.f32 %p0, 0f7f800001 => 1
        testp.normal.f32 %p0, 0.0 => 1
        testp.subnormal.f32 %p0, 0f80000001 => 1",
    );
}

#[test]
fn conversions_to_integers_saturate() {
    check_results(
        "cvt.rni.s32.f32 %r0, 2.5 => 2
        cvt.rzi.s32.f32 %r0, -2.5 => fffffffe
        cvt.rmi.s32.f32 %r0, -2.5 => fffffffd
        cvt.rpi.s32.f32 %r0, 0f00000001 => 1
        cvt.rpi.ftz.s32.f32 %r0, 0f00000001 => 0
        cvt.rzi.u32.f32 %r0, -5.0 => 0
        cvt.rzi.s32.f32 %r0, 1.0e+20 => 7fffffff
        cvt.rni.sat.s8.f32 %r0, -200.0 => ffffff80
        cvt.rzi.u64.f64 %d0, 1.0e30 => ffffffffffffffff
        cvt.rzi.s32.f32 %r0, 0f7fc00000 => 0
        cvt.rzi.s64.f32 %d0, 0f7fc00000 => 8000000000000000
        cvt.rzi.u32.f64 %r0, 0d7ff8000000000000 => 80000000",
    );
}

#[test]
fn conversions_to_floats_round_once() {
    check_results(
        "cvt.rn.f32.s32 %r0, 0x1000001 => 4b800000
        cvt.rp.f32.s32 %r0, 0x1000001 => 4b800001
        cvt.rn.f32.u64 %r0, 0x8000008000000001 => 5f000001
        cvt.rz.f64.s64 %d0, 0x7fffffffffffffff => 43dfffffffffffff
        cvt.rn.f16.u32 %h0, 70000 => 7c00
        cvt.rn.bf16.s32 %h0, 0x1010001 => 4b81
        cvt.rn.f16.f64 %h0, 0d3ff0020000000001 => 3c01
        cvt.rn.f16.f32 %h0, 0f3f801000 => 3c00
        cvt.rz.f16.f32 %h0, 1.0e6 => 7bff
        cvt.rn.satfinite.f16.f32 %h0, 0fff800000 => fbff
        cvt.rn.f16.f32 %h0, 0fffc00000 => 7fff
        cvt.rn.bf16.f32 %h0, 0f3f818000 => 3f82
        cvt.rn.f16x2.f32 %r0, 1.0, 2.0 => 3c004000
        cvt.rn.relu.bf16x2.f32 %r0, -1.0, 2.0 => 4000
        cvt.rm.f32.f64 %r0, 0.1 => 3dcccccc
        cvt.rn.ftz.f32.f64 %r0, 1.0e-40 => 0
        cvt.f64.f32 %d0, 0f00000001 => 36a0000000000000
        mov.b16 %h1, 1; cvt.f32.f16 %r0, %h1 => 33800000
        mov.b16 %h1, 0xc040; cvt.f32.bf16 %r0, %h1 => c0400000
        cvt.rni.f32.f32 %r0, -0.5 => 80000000
        cvt.rmi.f64.f64 %d0, -0.5 => bff0000000000000
        cvt.sat.f32.f32 %r0, 1.5 => 3f800000
        cvt.rna.tf32.f32 %r0, 0f3f801000 => 3f802000
        cvt.rn.tf32.f32 %r0, 0f3f801000 => 3f800000
        cvt.rna.tf32.f32 %r0, 0fffc00000 => 7fffe000",
    );
}
