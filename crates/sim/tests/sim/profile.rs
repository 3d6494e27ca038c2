use serde_json::json;

use crate::harness::kernel;

/// The sectors, and their minimum, when lane `l` reads a word at `offset + l * stride`.
fn sectors(stride: u32, offset: u32) -> (u64, u64) {
    let profile =
        kernel(format!("mad.wide.u32 %d0, %t, {stride}, %in; ld.global.b32 %r0, [%d0+{offset}];"))
            .passes();
    assert_eq!((profile.global_requests, profile.global_bytes_read), (1, 128));
    (profile.global_sectors, profile.global_sectors_minimum)
}

#[test]
fn sectors_measure_coalescing() {
    assert_eq!(sectors(4, 0), (4, 4));
    assert_eq!(sectors(4, 4), (5, 4));
    assert_eq!(sectors(8, 0), (8, 4));
    assert_eq!(sectors(128, 0), (32, 4));
    assert_eq!(sectors(0, 0), (1, 1));
}

#[test]
fn only_active_lanes_of_all_blocks_count() {
    let case = kernel(
        "mad.wide.u32 %d0, %b, 256, %out_t; @!%first st.global.b16 [%d0], 0; @%p0 ld.global.b32 %r0, [%in];",
    );
    let profile = case.threads(40).blocks(8).passes();
    assert_eq!((profile.global_bytes_written, profile.global_bytes_read), (8 * 39 * 2, 0));
    assert_eq!((profile.global_requests, profile.lines.len()), (16, 1));
    assert_eq!(profile.warp_instructions, 16 * 12);
}

/// The conflicts of an instruction whose address `%r1` is `stride` times `index`, a function of `%t`.
fn conflicts(instruction: &str, index: &str, stride: u32) -> u64 {
    let profile = kernel(format!(
        "mov.u32 %r1, %s_t; add.u32 %r2, %s, 4096;
        fill: st.shared.b32 [%r1], 0; add.u32 %r1, %r1, 128; setp.lt.u32 %p0, %r1, %r2; @%p0 bra fill;
        bar.sync 0; mov.u32 %r1, %t; {index} mad.lo.u32 %r1, %r1, {stride}, %s; {instruction}"
    ))
    .passes();
    assert_eq!(profile.shared_accesses, 33);
    profile.bank_conflicts
}

#[test]
fn words_of_one_bank_conflict() {
    let load = |stride| conflicts("ld.shared.b32 %r0, [%r1];", "", stride);
    assert_eq!([0, 4, 8, 12, 64, 128].map(load), [0, 0, 1, 0, 15, 31]);
    assert_eq!([1, 2, 8].map(|stride| conflicts("st.shared.b8 [%r1], 0;", "", stride)), [0, 0, 1]);
    assert_eq!(conflicts("ld.shared.b32 %r0, [%r1];", "and.b32 %r1, %t, 1;", 128), 1);
}

#[test]
fn wide_accesses_go_in_phases() {
    let pairs = |stride| conflicts("ld.shared.b64 %d0, [%r1];", "", stride);
    assert_eq!([8, 16, 24, 128].map(pairs), [0, 2, 0, 30]);
    let quads = "ld.shared.v4.b32 {%r2, %r3, %r4, %r5}, [%r1];";
    assert_eq!([16, 32, 48, 128].map(|stride| conflicts(quads, "", stride)), [0, 4, 0, 28]);
    assert_eq!(conflicts(quads, "shr.u32 %r1, %t, 3;", 128), 0);
    assert_eq!(
        [16, 32].map(|stride| conflicts("cp.async.cg.shared.global [%r1], [%in], 16;", "", stride)),
        [0, 4]
    );
}

#[test]
fn each_matrix_of_ldmatrix_is_a_phase() {
    let two = |stride| {
        conflicts("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r2, %r3}, [%r1];", "", stride)
    };
    assert_eq!([16, 64, 80, 128].map(two), [0, 6, 0, 14]);
}

#[test]
fn lines_tell_the_main_loop_from_other_loops() {
    let profile = kernel(
        "first: st.shared.b32 [%s_t], 0; add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 2; @%p0 bra first;
        second: ld.shared.b32 %r0, [%s_t];
        inner: fma.rn.f32 %r0, %r0, %r0, %r0; @%p1 bra inner;
        add.u32 %r2, %r2, 1; setp.lt.u32 %p0, %r2, 3; @%p0 bra second;
        fma.rn.f32 %r0, %r0, %r0, %r0; RESULT",
    )
    .passes();
    let lines = profile
        .lines
        .iter()
        .map(|line| (line.line, line.opcode.as_str(), line.executions, line.in_main_loop));
    let expected = [
        (13, "st.shared.b32", 2, false),
        (14, "ld.shared.b32", 3, true),
        (17, "st.global.b32", 1, false),
    ];
    assert_eq!(lines.collect::<Vec<_>>(), expected);
}

#[test]
fn the_json_is_flat() {
    let profile = serde_json::to_value(kernel("RESULT").passes()).unwrap();
    assert_eq!(profile["global_bytes_written"], 128);
    let line = json!({
        "line": 13, "opcode": "st.global.b32", "executions": 1, "in_main_loop": false,
        "global_bytes_read": 0, "global_bytes_written": 128, "global_requests": 1,
        "global_sectors": 4, "global_sectors_minimum": 4, "shared_accesses": 0, "bank_conflicts": 0,
    });
    assert_eq!(profile["lines"], json!([line]));
}
