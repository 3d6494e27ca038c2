use tosac_sim::ErrorKind::*;

use crate::harness::{Case, kernel};

#[test]
fn shuffles_follow_mode_and_segment() {
    let shuffle = |mode, lane, bounds| {
        kernel(format!("shfl.sync.{mode}.b32 %r0, %t, {lane}, {bounds}, -1; RESULT"))
    };
    shuffle("bfly", 5, 0x1f).gives(|t| t ^ 5);
    shuffle("idx", 3, 0x1f).gives(|_| 3);
    shuffle("idx", 11, 0x181f).gives(|t| t / 8 * 8 + 3);
    shuffle("down", 3, 0x181f).gives(|t| if t % 8 < 5 { t + 3 } else { t });
    shuffle("up", 3, 0x1000).gives(|t| if t % 16 >= 3 { t - 3 } else { t });
    kernel("shfl.sync.down.b32 %r1|%p0, %t, 4, 31, -1; selp.b32 %r0, 1, 0, %p0; RESULT")
        .gives(|t| (t < 28).into());
}

#[test]
fn a_shuffle_needs_the_lanes_of_its_mask() {
    let half = |mask: &str| {
        kernel(format!(
            "mov.u32 %r0, %t; setp.ge.u32 %p0, %t, 16; @%p0 bra skip;
            shfl.sync.bfly.b32 %r0, %t, 1, 31, {mask}; // here
            skip: bar.sync 0; RESULT"
        ))
    };
    half("0xffff").gives(|t| if t < 16 { t ^ 1 } else { t });
    half("-1").fails_in_thread(MissingLanes, 0);
    half("0x00ff").fails_in_thread(MissingLanes, 8);
    kernel("selp.b32 %r1, 1, -1, %first; shfl.sync.idx.b32 %r0, %t, 0, 31, %r1;")
        .fails_in_thread(MissingLanes, 1);
}

#[test]
fn a_shuffle_may_not_read_a_lane_that_has_exited_or_never_was() {
    let shuffle =
        |lanes: u32| format!("shfl.sync.bfly.b32 %r0, %t, {lanes}, 31, -1; // here\n RESULT");
    kernel(shuffle(4)).threads(24).gives(|t| t ^ 4);
    kernel(shuffle(8)).threads(24).fails_in_thread(MissingLanes, 16);
    let exiting = |lanes| {
        kernel(format!("setp.ge.u32 %p0, %t, 24; @%p0 bra end; {} end: ret;", shuffle(lanes)))
    };
    assert_eq!(exiting(4).run().unwrap().1, (0..24).map(|t| t ^ 4).collect::<Vec<_>>());
    exiting(8).fails_in_thread(MissingLanes, 16);
}

#[test]
fn votes_count_the_lanes_of_their_mask() {
    let vote = |mode: &str| {
        kernel(format!(
            "setp.lt.u32 %p0, %t, 16; selp.b32 %r1, 0xffff, 0xffff0000, %p0; setp.lt.u32 %p1, %t, 20;
            vote.sync.{mode}.pred %p2, %p1, %r1; selp.b32 %r0, 1, 0, %p2; RESULT"
        ))
    };
    vote("all").gives(|t| (t < 16).into());
    vote("any").gives(|_| 1);
    vote("uni").gives(|t| (t < 16).into());
    kernel("vote.sync.ballot.b32 %r0, !%first, -1; RESULT").threads(12).gives(|_| 0xffe);
}

/// Half `i` of shared memory holds `i`, and lane `l` points at row `l`, of eight halves.
fn load_matrix(instruction: &str) -> Case {
    kernel(format!(
        "mad.lo.u32 %r1, %t, 0x80008, 0x10000; add.u32 %r2, %r1, 0x20002;
        add.u32 %r3, %r2, 0x20002; add.u32 %r4, %r3, 0x20002;
        mad.lo.u32 %r5, %t, 16, %s; st.shared.v4.b32 [%r5], {{%r1, %r2, %r3, %r4}}; bar.sync 0;
        {instruction} // here
        RESULT"
    ))
}

#[test]
fn ldmatrix_spreads_rows_over_lanes() {
    let pair = |low: u32, step: u32| low | (low + step) << 16;
    load_matrix("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%r5];").gives(|t| pair(2 * t, 1));
    load_matrix("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r1, %r2, %r3, %r0}, [%r5];")
        .gives(|t| pair(192 + 2 * t, 1));
    load_matrix("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%r1, %r0}, [%r5];")
        .gives(|t| pair(64 + t % 4 * 16 + t / 4, 8));
}

#[test]
fn ldmatrix_checks_the_addresses_that_it_uses() {
    let wild = "setp.ge.u32 %p0, %t, 8; @%p0 mov.u32 %r5, 0; ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%r5];";
    load_matrix(wild).passes();
    Case { sm: 75, ..load_matrix(wild) }.fails_in_thread(OutOfBounds, 8);
    load_matrix("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%r5+8];")
        .fails_in_thread(Misaligned, 0);
    load_matrix("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r0, %r1}, [%r5+320];")
        .fails_in_thread(NeverWritten, 12);
}

#[test]
fn matrix_instructions_need_a_whole_warp() {
    // With A and B all ones, each sum is the depth more than C.
    let mma = |guard: &str| {
        kernel(format!(
            "mov.b32 %r1, 0x3c003c00; cvt.rn.f32.u32 %r2, %t;
            {guard} mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {{%r3, %r4, %r0, %r5}}, // here
                {{%r1, %r1, %r1, %r1}}, {{%r1, %r1}}, {{0.0, 0.0, %r2, 0.0}};
            RESULT"
        ))
    };
    mma("").gives(|t| (t as f32 + 16.0).to_bits());
    mma("@!%first").fails_in_thread(MissingLanes, 1);
    mma("").threads(48).fails_in_thread(MissingLanes, 32);
    load_matrix("@%first ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%r5];")
        .fails_in_thread(MissingLanes, 0);
}

#[test]
fn integer_mma_follows_each_sign_and_saturates_on_request() {
    // Every byte of A is 0xff, and every byte of B 0xfe.
    let mma = |types: &str, start: i32| {
        kernel(format!(
            "mma.sync.aligned.m16n8k16.row.col.{types}.s32 {{%r1, %r2, %r0, %r3}},
                {{-1, -1}}, {{0xfefefefe}}, {{0, 0, {start}, 0}}; RESULT"
        ))
    };
    mma("s32.s8.s8", 1).gives(|_| 33);
    mma("s32.u8.s8", 0).gives(|_| (16 * 255 * -2) as u32);
    mma("s32.s8.u8", 0).gives(|_| (-16 * 254) as u32);
    mma("s32.u8.u8", 0).gives(|_| 16 * 255 * 254);
    mma("s32.s8.s8", i32::MAX).gives(|_| i32::MAX as u32 + 32);
    mma("satfinite.s32.s8.s8", i32::MAX).gives(|_| i32::MAX as u32);
    Case { sm: 75, ..mma("s32.s8.s8", 0) }.fails(NotOnTarget);
}

#[test]
fn stmatrix_undoes_ldmatrix() {
    let round_trip = |load: &str, store: &str| {
        load_matrix(&format!(
            "ldmatrix.sync.aligned.m8n8.x2{load}.shared.b16 {{%r1, %r2}}, [%r5];
            stmatrix.sync.aligned.m8n8.x2{store}.shared.b16 [%r5+1024], {{%r1, %r2}};
            bar.sync 0; ld.shared.u16 %r0, [%s_t+1152];"
        ))
    };
    round_trip("", "").gives(|t| 64 + 2 * t);
    round_trip(".trans", ".trans").gives(|t| 64 + 2 * t);
    round_trip("", ".trans").gives(|t| 64 + t % 4 * 16 + t / 4);
}

#[test]
fn elect_picks_one_lane_of_its_mask() {
    let elect = |result: &str| {
        kernel(format!(
            "setp.lt.u32 %p0, %t, 8; selp.b32 %r1, 0xff, 0xffffff00, %p0;
            elect.sync %r0|%p1, %r1; {result} RESULT"
        ))
    };
    elect("").gives(|t| if t < 8 { 7 } else { 31 });
    elect("selp.b32 %r0, 1, 0, %p1;").gives(|t| matches!(t, 7 | 31).into());
}
