use tosac_sim::ErrorKind::*;
use tosac_sim::{Arg, Launch, Memory, Module};

use crate::harness::{Case, kernel};

#[test]
fn blocks_and_grids_have_limits() {
    let launch = |grid, block| Case { grid, block, ..kernel("") };
    launch([1, 1, 1], [16, 1, 64]).passes();
    launch([1, 1, 1], [1, 1, 65]).fails(OverLimit);
    launch([1, 1, 1], [33, 32, 1]).fails(OverLimit);
    launch([1, 65535, 1], [1, 1, 1]).passes();
    launch([1, 65536, 1], [1, 1, 1]).fails(OverLimit);
    launch([1 << 31, 1, 1], [1, 1, 1]).fails(OverLimit);
    launch([1, 0, 1], [1, 1, 1]).fails(Invalid);
}

#[test]
fn a_kernel_may_bound_its_block() {
    let launch = |directives, block| Case { directives, block, ..kernel("") };
    launch(".maxntid 64, 2 .minnctapersm 2", [128, 1, 1]).passes();
    launch(".maxntid 64, 2", [129, 1, 1]).fails(OverLimit);
    launch(".reqntid 64, 2", [64, 2, 1]).passes();
    launch(".reqntid 64, 2", [128, 1, 1]).fails(OverLimit);
}

#[test]
fn shared_memory_is_limited_by_the_target() {
    for (sm, kib) in [(75, 64), (80, 163), (86, 99), (89, 99), (90, 227), (100, 227), (120, 99)] {
        let launch = |shared_bytes| Case { sm, shared_bytes, ..kernel(".shared .b8 fixed[1024];") };
        launch((kib - 1) * 1024).passes();
        launch((kib - 1) * 1024 + 1).fails(OverLimit);
    }
    kernel(".shared .b8 fixed[49152];").passes();
    kernel(".shared .b8 fixed[49153]; // here").fails(OverLimit);
}

#[test]
fn parameters_are_limited_and_must_match() {
    let module = |version: &str, bytes: usize| {
        Module::parse(&format!(
            ".version {version} .target sm_80 .address_size 64 .entry k(.param .align 8 .b8 p[{bytes}]) {{}}"
        ))
    };
    assert_eq!(module("8.0", 4097).unwrap_err().kind(), OverLimit);
    assert_eq!(module("8.1", 32765).unwrap_err().kind(), OverLimit);
    module("8.1", 32764).unwrap();
    let launch = |kernel, args: &[Arg]| {
        let launch = Launch {
            kernel,
            grid: [1; 3],
            block: [1; 3],
            dynamic_shared_bytes: 0,
            args,
            profile: false,
        };
        module("8.0", 4096)?.launch(&mut Memory::new(), &launch)
    };
    let bytes = |count| [Arg::Bytes(vec![0; count])];
    launch("k", &bytes(4096)).unwrap();
    for wrong in [launch("k", &bytes(4095)), launch("k", &[]), launch("other", &bytes(4096))] {
        assert_eq!(wrong.unwrap_err().kind(), Invalid);
    }
}

#[test]
fn instructions_need_their_target() {
    for (before, since, instruction) in [
        (75, 80, "cp.async.commit_group;"),
        (75, 80, "max.NaN.f32 %r0, 1.0, 2.0;"),
        (75, 80, "min.f16 %h0, %h1, %h2;"),
        (75, 80, "cvt.rn.bf16.f32 %h0, 1.0;"),
        (75, 80, "cvt.rn.f16x2.f32 %r0, 1.0, 2.0;"),
        (75, 80, "fma.rn.bf16 %h0, %h1, %h1, %h1;"),
        (
            75,
            80,
            "mma.sync.aligned.m16n8k8.row.col.f32.bf16.bf16.f32 {%r0, %r1, %r2, %r3}, {%r4, %r4}, {%r4}, {%r4, %r4, %r4, %r4};",
        ),
        (80, 86, "min.xorsign.abs.f32 %r0, 1.0, 2.0;"),
        (89, 90, "add.bf16 %h0, %h1, %h2;"),
        (89, 90, "setp.lt.bf16 %p0, %h1, %h2;"),
        (89, 90, "cvt.rn.bf16.s32 %h0, 1;"),
        (89, 90, "add.u16x2 %r0, 1, 2;"),
    ] {
        Case { sm: since, ..kernel(instruction) }.passes();
        Case { sm: before, ..kernel(format!("{instruction} // here")) }.fails(NotOnTarget);
    }
    kernel("ld.global.v4.b64 {%d0, %d1, %d2, %d3}, [%in];").fails(NotOnTarget);
}
