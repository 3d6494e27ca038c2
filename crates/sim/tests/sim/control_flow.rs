use tosac_sim::ErrorKind::*;

use crate::harness::kernel;

#[test]
fn lanes_meet_at_a_join_that_precedes_its_predecessors() {
    kernel(
        "bra start;
        join: activemask.b32 %r1; add.u32 %r0, %r0, %r1; RESULT ret;
        start: setp.lt.u32 %p0, %t, 7; @%p0 bra low;
        mov.u32 %r0, 21; bra join;
        low: mov.u32 %r0, 11; bra join;",
    )
    .gives(|t| if t < 7 { 10 } else { 20 });
}

#[test]
fn lanes_meet_after_a_loop_whose_exit_precedes_it() {
    kernel(
        "mov.u32 %r0, 0; bra again;
        done: activemask.b32 %r1; and.b32 %r0, %r0, %r1; RESULT ret;
        again: setp.eq.u32 %p0, %r0, %t; @%p0 bra done; add.u32 %r0, %r0, 1; bra again;",
    )
    .gives(|t| t);
}

#[test]
fn lanes_that_continue_early_wait_for_the_next_round() {
    kernel(
        "mov.u32 %r0, -1; mov.u32 %r2, 0;
        again: activemask.b32 %r1; and.b32 %r0, %r0, %r1;
        add.u32 %r2, %r2, 1; setp.eq.u32 %p0, %r2, 9; @%p0 bra done;
        setp.lt.u32 %p0, %t, %r2; @%p0 bra again;
        add.u32 %r3, %r3, 1; bra again;
        done: RESULT",
    )
    .gives(|_| u32::MAX);
}

#[test]
fn a_loop_with_two_entries_runs() {
    kernel(
        "mov.u32 %r0, %t; and.b32 %r1, %t, 1; setp.eq.u32 %p0, %r1, 1; @%p0 bra second;
        first: add.u32 %r0, %r0, 100;
        second: add.u32 %r0, %r0, 1000; setp.lt.u32 %p0, %r0, 3000; @%p0 bra first;
        shfl.sync.bfly.b32 %r0, %r0, 1, 31, -1; RESULT",
    )
    .gives(|t| (t ^ 1) + if t % 2 == 0 { 3200 } else { 3300 });
}

#[test]
fn labels_belong_to_their_scope() {
    let skip = "{ @%first bra over; add.u32 %r0, %r0, 1; over: }";
    kernel(format!("mov.u32 %r0, 5; {skip} {skip} RESULT")).gives(|t| if t == 0 { 5 } else { 7 });
}

#[test]
fn a_branch_table_checks_its_index() {
    let switch = kernel(
        "table: .branchtargets zero, one, zero;
        brx.idx %t, table; // here
        one: mov.u32 %r0, 11; RESULT ret;
        zero: mov.u32 %r0, 10; RESULT",
    );
    let switch = switch.threads(3);
    switch.gives(|t| 10 + t % 2);
    switch.threads(4).fails_in_thread(OutOfBounds, 3);
}

#[test]
fn trap_is_an_error() {
    let trap = |threads| kernel("setp.eq.u32 %p0, %t, 40; @%p0 trap; // here").threads(threads);
    trap(40).passes();
    trap(41).fails_in_thread(Trap, 40);
}

#[test]
fn the_first_failing_block_is_the_one_reported() {
    // Block 3 fails late, and all later ones at once.
    let case = kernel(
        "setp.lt.u32 %p0, %b, 3; @%p0 ret; setp.gt.u32 %p0, %b, 3; @%p0 trap;
        again: add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 10000; @%p0 bra again;
        trap; // here",
    );
    assert_eq!(case.blocks(64).fails(Trap).block(), Some([3, 0, 0]));
}

fn barrier_below(bound: u32, rest: &str) -> String {
    format!(
        "setp.ge.u32 %p0, %t, {bound}; @%p0 bra other; bar.sync 0; // here\n ret; other: {rest}"
    )
}

#[test]
fn every_thread_must_reach_a_barrier() {
    kernel(barrier_below(70, "ret;")).threads(70).passes();
    kernel(barrier_below(0, "ret;")).threads(70).passes();
    kernel(barrier_below(69, "ret;")).threads(70).fails_in_thread(DivergentBarrier, 64);
    let error = kernel(barrier_below(64, "ret;")).threads(70).fails_in_thread(DivergentBarrier, 0);
    assert!(error.to_string().contains("thread [64, 0, 0] has exited"), "{error}");
    kernel("@%first bar.sync 0; // here").fails_in_thread(DivergentBarrier, 0);
}

#[test]
fn only_an_unaligned_barrier_may_be_reached_in_two_places() {
    let split = |bound: u32, barrier: &str| {
        kernel(format!(
            "st.shared.b32 [%s_t], %t; setp.ge.u32 %p0, %t, {bound}; @%p0 bra other;
            {barrier} 0; ld.shared.b32 %r0, [%s+252]; RESULT ret;
            other: {barrier} 0; ld.shared.b32 %r0, [%s+4]; RESULT"
        ))
        .threads(64)
    };
    for bound in [5, 32] {
        split(bound, "barrier.sync").gives(|t| if t < bound { 63 } else { 1 });
        split(bound, "bar.sync").fails(DivergentBarrier);
        split(bound, "barrier.sync.aligned").fails(DivergentBarrier);
    }
}

#[test]
fn barrier_numbers_and_counts_are_checked() {
    kernel("bar.sync 15, 32;").threads(64).passes();
    kernel("bar.sync 16;").fails(Invalid);
    kernel("bar.sync 1, 48;").threads(64).fails(Invalid);
    kernel("shr.u32 %r1, %t, 5; bar.sync %r1;").threads(64).fails(DivergentBarrier);
    kernel("bar.arrive 1, 64; bar.sync 2; bar.arrive 1, 64;").threads(64).passes();
    kernel("setp.lt.u32 %p0, %t, 32; @%p0 bar.arrive 1, 64; @%p0 bar.arrive 1, 64; bar.sync 2;")
        .threads(64)
        .fails(DivergentBarrier);
}
