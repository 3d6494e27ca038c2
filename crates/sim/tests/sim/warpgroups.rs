use tosac_sim::ErrorKind::*;

use crate::harness::{Case, hopper};

const FENCE: &str = "wgmma.fence.sync.aligned;";
const COMMIT: &str = "wgmma.commit_group.sync.aligned;";
const WAIT: &str = "wgmma.wait_group.sync.aligned 0;";
const MMA: &str = "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16";

/// Half `i` of shared memory holds `i % 61`. `%d0` and `%d1` describe unswizzled matrices at
/// offsets 0 and 2048, whose tiles are 128 bytes apart in depth and 256 across.
fn warpgroup(body: &str) -> Case {
    let body = body
        .replace("PRODUCT", &format!("{MMA} {{%r0, %r1, %r2, %r3}}, %d0, %d1, 1, 1, 1, 0, 0;"))
        .replace("MMA", MMA)
        .replace("FENCE", FENCE)
        .replace("COMMIT", COMMIT)
        .replace("WAIT", WAIT);
    hopper(format!(
        "mov.u32 %r8, %t;
        fill: rem.u32 %r9, %r8, 61; cvt.rn.f16.u32 %h0, %r9; mad.lo.u32 %r9, %r8, 2, %s;
        st.shared.b16 [%r9], %h0; add.u32 %r8, %r8, 128; setp.lt.u32 %p0, %r8, 2048; @%p0 bra fill;
        fence.proxy.async; bar.sync 0;
        shr.u32 %r9, %s, 4; cvt.u64.u32 %d0, %r9; add.u64 %d0, %d0, 0x1000080000;
        add.u64 %d1, %d0, 128; setp.lt.u32 %p0, %t, 32;
        {body}"
    ))
    .threads(128)
}

#[test]
fn unswizzled_operands_follow_their_offsets_and_scales() {
    let element = |start: u32, transposed: bool, across: u32, deep: u32| {
        let (row, column) = if transposed { (deep, across) } else { (across, deep) };
        ((start + across / 8 * 128 + deep / 8 * 64 + row % 8 * 8 + column % 8) % 61) as f32
    };
    for (keep, scale, a, b) in [(1, 1, 0, 0), (0, -1, 1, 0), (1, -1, 0, 1)] {
        warpgroup(&format!(
            "mov.f32 %r0, 0.5; FENCE
            MMA {{%r1, %r2, %r3, %r0}}, %d0, %d1, {keep}, 1, {scale}, {a}, {b}; COMMIT WAIT RESULT"
        ))
        .gives(|t| {
            let (row, column) = (t / 32 * 16 + t % 32 / 4 + 8, t % 4 * 2 + 1);
            let product = |k| element(0, a == 1, row, k) * element(1024, b == 1, column, k);
            (0.5 * keep as f32 + scale as f32 * (0..16).map(product).sum::<f32>()).to_bits()
        });
    }
}

#[test]
fn registers_are_held_until_the_wait() {
    warpgroup("FENCE PRODUCT COMMIT RESULT // here\n WAIT").fails(MmaInFlight);
    warpgroup("FENCE PRODUCT WAIT RESULT // here\n").fails(MmaInFlight);
    warpgroup("FENCE PRODUCT // here\n COMMIT").fails(MmaInFlight);
    let two_groups = |touched: &str| {
        warpgroup(&format!(
            "FENCE PRODUCT COMMIT MMA {{%r4, %r5, %r6, %r7}}, {{%r8, %r8, %r8, %r8}}, %d1, 0, 1, 1, 0;
            COMMIT wgmma.wait_group.sync.aligned 1; mov.b32 {touched}, 0; // here\n WAIT"
        ))
    };
    two_groups("%r0").passes();
    two_groups("%r4").fails(MmaInFlight);
    two_groups("%r8").fails(MmaInFlight);
}

#[test]
fn a_fence_must_follow_other_uses_of_the_registers() {
    warpgroup("PRODUCT // here\n COMMIT WAIT").fails(MissingFence);
    warpgroup("FENCE mov.b32 %r2, 0; PRODUCT // here\n COMMIT WAIT").fails(MissingFence);
    warpgroup("FENCE PRODUCT PRODUCT COMMIT WAIT PRODUCT COMMIT WAIT").passes();
    let from_registers = |start: &str| {
        warpgroup(&format!(
            "{start} MMA {{%r0, %r1, %r2, %r3}}, {{%r4, %r4, %r4, %r4}}, %d1, 0, 1, 1, 0; // here
            COMMIT WAIT"
        ))
    };
    from_registers("mov.b32 %r4, 0; FENCE").passes();
    from_registers("FENCE mov.b32 %r4, 0;").fails(MissingFence);
}

#[test]
fn matrices_are_held_until_every_warp_has_waited() {
    let write = "@%first st.shared.b32 [%s+2048], 0; // here\n";
    warpgroup(&format!("FENCE PRODUCT COMMIT WAIT bar.sync 0; {write}")).passes();
    warpgroup(&format!("FENCE PRODUCT COMMIT bar.sync 0; {write} WAIT")).fails(MmaInFlight);
    warpgroup(&format!("FENCE PRODUCT COMMIT WAIT {write}")).fails(Race);
}

#[test]
fn written_matrices_need_a_barrier_and_a_proxy_fence() {
    let rewritten = |sync: &str| {
        warpgroup(&format!("st.shared.b32 [%s_t], 0; {sync} FENCE PRODUCT // here\n COMMIT WAIT"))
    };
    rewritten("fence.proxy.async; bar.sync 0;").passes();
    rewritten("bar.sync 1, 128; fence.proxy.async;").passes();
    rewritten("bar.sync 0; bar.sync 0;").fails(MissingFence);
    rewritten("@%p0 fence.proxy.async; bar.sync 0;").fails(MissingFence);
    rewritten("fence.proxy.async;").fails(Race);
}

#[test]
fn all_four_warps_must_do_the_same() {
    let product = "FENCE PRODUCT COMMIT WAIT";
    warpgroup(&format!("@%p0 add.u64 %d0, %d0, 1; {product}")).fails_in_thread(Invalid, 32);
    warpgroup(&format!("@%first add.u64 %d1, %d1, 1; {product}")).fails_in_thread(Invalid, 0);
    warpgroup(&format!("@!%p0 ret; {product}")).fails(Deadlock);
    warpgroup("@%p0 FENCE").fails_in_thread(MissingLanes, 32);
    warpgroup("@%p0 FENCE @!%p0 FENCE").fails_in_thread(MissingLanes, 32);
    hopper(FENCE).threads(160).fails_in_thread(MissingLanes, 128);
    Case { specific: false, ..hopper(FENCE) }.fails(NotOnTarget);
}

#[test]
fn descriptors_are_checked() {
    let changed =
        |bits: u64| warpgroup(&format!("add.u64 %d1, %d1, {bits}; FENCE PRODUCT COMMIT WAIT"));
    changed(1 << 62 | 6).passes();
    changed(1 << 62 | 7).fails(Misaligned);
    changed(1 << 62 | 8).fails(Misaligned);
    changed(1 << 14).fails(Invalid);
    changed(1 << 49).fails(Unsupported);
    changed(120).fails(OutOfBounds);
}

#[test]
fn registers_come_from_those_that_others_give_up() {
    let trade = |more: u32, directives| {
        let body = format!(
            "setp.lt.u32 %p0, %t, 128; @%p0 setmaxnreg.inc.sync.aligned.u32 {more}; // here
            @!%p0 setmaxnreg.dec.sync.aligned.u32 40;"
        );
        Case { directives, ..hopper(body).threads(256) }
    };
    trade(216, ".maxnreg 128").passes();
    trade(216, ".maxntid 256 .minnctapersm 2").passes();
    trade(224, ".maxntid 256 .minnctapersm 2").fails(Deadlock);
    trade(120, ".maxnreg 128").fails(Invalid);
    trade(212, ".maxnreg 128").fails(Invalid);
    trade(216, "").fails(Invalid);
    let all = hopper("setmaxnreg.dec.sync.aligned.u32 40;").threads(512);
    Case { directives: ".maxnreg 136", ..all }.fails(OverLimit);
}
