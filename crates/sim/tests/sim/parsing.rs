use tosac_sim::ErrorKind::*;
use tosac_sim::Module;

use crate::harness::{Case, kernel};

#[test]
fn what_is_unknown_is_refused_even_where_it_never_runs() {
    for statement in [
        "frobnicate.b32 %r0;",
        "add.fast.s32 %r0, 1, 2;",
        "add.s8 %r0, 1, 2;",
        "add.rn.rz.f32 %r0, 1.0, 2.0;",
        "add.ftz.f64 %d0, 1.0, 2.0;",
        "mul.s32 %r0, 1, 2;",
        "div.f32 %r0, 1.0, 2.0;",
        "cvt.s32.f32 %r0, 1.0;",
        "cvt.rn.f64.f32 %d0, 1.0;",
        "setp.ltu.s32 %p0, 1, 2;",
        "ld.shared.nc.b32 %r0, [%s];",
        "call.uni f, (%r0);",
        ".unheard_of 4;",
    ] {
        kernel(format!("ret;\n {statement} // here")).fails(Unsupported);
    }
}

#[test]
fn malformed_statements_are_refused() {
    for statement in [
        "add.s32 %r0, 1;",
        "add.s32 %r0, 1, 2, 3;",
        "add.s32 %r0, 1 2;",
        "add.s32 %r10, 1, 2;",
        "add.s32 %r0, %d0, 2;",
        "add.s32 1, 1, 2;",
        "add.f32 %r0, 1, 2;",
        "mov.u32 %tid.x, 0;",
        "@%r0 ret;",
        "bra nowhere;",
        "twice: twice:",
        "ld.global.b32 %r0, [dynamic];",
        "ld.global.v2.b32 {%r0}, [%in];",
    ] {
        kernel(format!("/* two\n lines */ {statement} // here")).fails(Invalid);
    }
}

#[test]
fn annotations_and_uncalled_functions_change_nothing() {
    kernel(".loc 1 2 3, function_name f, inlined_at 1 4 5\n .pragma \"nounroll\"; mov.u32 %r0, 7; RESULT")
        .declaring(".file 1 \"a;b.cu\"\n .section .debug_str { name: .b8 0 } .visible .func (.param .b32 r) f() { { ret; } }")
        .gives(|_| 7);
}

#[test]
fn a_module_must_be_complete_and_for_a_known_target() {
    let refusal = |case: Case| case.run().unwrap_err().to_string();
    assert_eq!(
        refusal(kernel("").declaring(".extern .func (.param .b32 r) __nv_expf(.param .b32 x);")),
        "PTX line 5: the function __nv_expf is defined in another module"
    );
    assert!(
        refusal(Case { sm: 52, ..kernel("") }).starts_with("PTX line 2: unsupported target sm_52")
    );
    assert_eq!(Module::parse("").unwrap_err().kind(), Invalid);
}

#[test]
fn hostile_sizes_are_refused() {
    kernel("{".repeat(200_000)).fails(OverLimit);
    kernel(".local .b64 a[4294967295][4294967295][4294967295];").fails(OverLimit);
    kernel(".reg .b32 %many<4294967295>; mov.b32 %many4000000000, 1;").passes();
    let nested_loops: String =
        (0..5000).map(|n| format!("l{n}: ")).map(|label| label + "add.u32 %r0, %r0, 1;").collect();
    let ends: String = (0..5000).rev().map(|n| format!("@%p0 bra l{n};")).collect();
    kernel(nested_loops + &ends + "RESULT").gives(|_| 5000);
}

#[test]
fn damaged_text_gives_a_located_error_or_a_module() {
    let text = kernel(
        ".shared .align 4 .b8 a[8]; top: @!%p0 cp.async.ca.shared::cta.global [a+4], [%in+-4], 4, %r1;
        { .reg .b16 x; mov.b32 {x, _}, %r1; } t: .branchtargets top, end; brx.idx %t, t;
        shfl.sync.up.b32 %r0|%p1, %r1, 0x1U, 0, -1; fma.rn.f32 %r0, 0f3F800000, 1.5e-3, %r1; /* é */
        setp.lt.and.u32 %p0, %r0, 7, !%p1; cvt.rn.f16x2.f32 %r0, %r1, %r2; @%p0 bra top; end: ret;",
    )
    .declaring(".const .f32 c[] = {1.0, -2.0}; .file 1 \"é\"")
    .text();
    Module::parse(&text).unwrap();
    let mut refused = 0;
    for (at, character) in text.char_indices().filter(|(_, character)| *character != ' ') {
        let (before, after) = (&text[..at], &text[at + character.len_utf8()..]);
        let replaced = ["", "{", "}", "\"", "é", "9", ".", ",", ";"]
            .map(|other| format!("{before}{other}{after}"));
        for error in replaced
            .iter()
            .map(String::as_str)
            .chain([before])
            .filter_map(|text| Module::parse(text).err())
        {
            assert!(error.line().is_some(), "{error}");
            refused += 1;
        }
    }
    assert!(refused > 5000, "only {refused} were refused");
}
