use tosac_sim::ErrorKind::*;

use crate::harness::{Case, kernel};

/// `%r1` is the address of the word of thread `t ^ distance`.
fn with_partner(distance: u32, body: &str) -> Case {
    kernel(format!("xor.b32 %r1, %t, {distance}; mad.lo.u32 %r1, %r1, 4, %s; {body}")).threads(64)
}

#[test]
fn accesses_stay_inside_their_variable() {
    kernel("st.shared.b32 [%s_t+3968], 0;").passes();
    kernel("st.shared.b32 [%s_t+3972], 0; // here").fails_in_thread(OutOfBounds, 31);
    kernel("ld.shared.b32 %r0, [%s_t+-4]; // here").fails_in_thread(OutOfBounds, 0);
    kernel("st.shared.b64 [%s_t], 0; // here").fails_in_thread(Misaligned, 1);
    let store = |at| {
        kernel(format!("@%first st.shared.b8 [a+{at}], 0; st.shared.b8 [b], 0;"))
            .threads(1)
            .declaring(".shared .b8 a[5]; .shared .b8 b;")
    };
    store(4).passes();
    let error = store(5).fails(OutOfBounds);
    assert!(error.to_string().contains("offset 5 of a (5 bytes)"), "{error}");
}

#[test]
fn each_block_reads_only_what_it_wrote() {
    let reread = |ty| {
        kernel(format!("st.shared.{ty} [%s_t], %t;\n ld.shared.b32 %r0, [%s_t]; // here\n RESULT"))
    };
    reread("b32").gives(|t| t);
    reread("b16").fails_in_thread(NeverWritten, 0);
    let stale =
        kernel("setp.lt.u32 %p0, %b, 63; @%p0 st.shared.b32 [%s_t], 0; ld.shared.b32 %r0, [%s_t];");
    assert_eq!(stale.blocks(64).fails(NeverWritten).block(), Some([63, 0, 0]));
}

#[test]
fn a_read_after_another_threads_write_needs_a_barrier() {
    for distance in [1, 32] {
        let exchange = |barrier: &str| {
            with_partner(
                distance,
                &format!(
                    "st.shared.b32 [%s_t], 0; bar.sync 0; st.shared.b32 [%s_t], %t; {barrier} ld.shared.b32 %r0, [%r1]; RESULT"
                ),
            )
        };
        exchange("bar.sync 0;").gives(|t| t ^ distance);
        exchange("").fails(Race);
    }
}

#[test]
fn a_write_after_another_threads_read_needs_a_barrier() {
    let overwrite = |barrier: &str| {
        with_partner(
            1,
            &format!(
                "st.shared.b32 [%s_t], %t; bar.sync 0; ld.shared.b32 %r0, [%r1]; {barrier}\n st.shared.b32 [%s_t], 0; // here"
            ),
        )
    };
    overwrite("bar.sync 0;").passes();
    let error = overwrite("").fails_in_thread(Race, 0);
    assert!(error.to_string().contains("the read by thread [1, 0, 0] at line 13"), "{error}");
}

#[test]
fn two_threads_may_not_write_one_byte() {
    let twice = |barrier: &str| {
        with_partner(32, &format!("st.shared.b32 [%s_t], 0; {barrier} st.shared.b32 [%r1], 0;"))
    };
    twice("bar.sync 0;").passes();
    twice("").fails_in_thread(Race, 32);
    kernel("add.u32 %r1, %s, %t; st.shared.b8 [%r1], 0;").passes();
    kernel("st.shared.b8 [%s], 0; // here").fails_in_thread(Race, 1);
}

#[test]
fn a_warp_barrier_orders_only_its_own_lanes() {
    let exchange = |distance, barrier: &str| {
        with_partner(
            distance,
            &format!(
                "st.shared.b32 [%s_t], 0; bar.sync 0; st.shared.b32 [%s_t], %t; {barrier} ld.shared.b32 %r0, [%r1]; RESULT"
            ),
        )
    };
    exchange(16, "bar.warp.sync -1;").gives(|t| t ^ 16);
    exchange(32, "bar.warp.sync -1;").fails(Race);
    let halves = "and.b32 %r2, %t, 16; shl.b32 %r2, 0xffff, %r2; bar.warp.sync %r2;";
    exchange(8, halves).gives(|t| t ^ 8);
    exchange(16, halves).fails(Race);
    exchange(1, "@%first bar.warp.sync -1; @!%first bar.warp.sync -1;").gives(|t| t ^ 1);
    exchange(1, "@%first bar.warp.sync -1; bar.sync 0;").fails(DivergentBarrier);
    exchange(1, "shfl.sync.bfly.b32 %r2, %t, 1, 31, -1;").fails(Race);
}

#[test]
fn a_counted_barrier_orders_what_precedes_each_arrival() {
    let handover = |producer: &str| {
        with_partner(
            32,
            &format!(
                "setp.ge.u32 %p0, %t, 32; @%p0 bra consume; {producer} mov.u32 %r0, %t; RESULT ret;
            consume: bar.sync 1, 64; ld.shared.b32 %r0, [%r1]; RESULT"
            ),
        )
    };
    handover("st.shared.b32 [%s_t], %t; bar.arrive 1, 64;").gives(|t| t % 32);
    handover("bar.arrive 1, 64; st.shared.b32 [%s_t], %t;").fails_in_thread(Race, 32);
}

#[test]
fn a_long_run_of_reads_does_not_hide_an_old_one() {
    let after_many_reads = |offset| {
        kernel(format!(
            "st.shared.b32 [%s_t], 0; bar.sync 0; @%first ld.shared.b32 %r0, [%s+4];
            again: ld.shared.b32 %r0, [%s_t]; add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 20000; @%p0 bra again;
            setp.eq.u32 %p0, %t, {offset}; @%p0 st.shared.b32 [%s_t], 0; // here"
        ))
    };
    after_many_reads(2).passes();
    after_many_reads(1).fails_in_thread(Race, 1);
}
