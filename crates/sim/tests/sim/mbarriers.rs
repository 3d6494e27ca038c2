use tosac_sim::ErrorKind::*;

use crate::harness::{Case, hopper};

/// Two warps, with `%p0` true in the first, and mbarriers at `[%s+4000]` and `[%s+4008]`.
fn two_warps(arrivals: u32, body: &str) -> Case {
    hopper(format!(
        "setp.lt.u32 %p0, %t, 32; xor.b32 %r9, %s_t, 128;
        @%first mbarrier.init.shared.b64 [%s+4000], {arrivals};
        @%first mbarrier.init.shared.b64 [%s+4008], {arrivals}; bar.sync 0;
        {body}"
    ))
    .threads(64)
}

/// Spins, on one line, until the phase of this parity of the mbarrier at an offset has ended.
pub fn wait(offset: u32, parity: u32) -> String {
    format!(
        "{{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%s+{offset}], \
        {parity}; @!done bra again; }}"
    )
}

const ARRIVE: &str = "mbarrier.arrive.shared.b64 _, [%s+4000];";

#[test]
fn a_wait_orders_what_came_before_the_arrivals() {
    let exchange = |before: &str, after: &str| {
        let wait = wait(4000, 0);
        two_warps(64, &format!("{before} {ARRIVE} {after} {wait} ld.shared.b32 %r0, [%r9]; RESULT"))
    };
    let store = "st.shared.b32 [%s_t], %t;";
    exchange(store, "").gives(|t| t ^ 32);
    exchange("", store).fails(Race);
}

#[test]
fn one_lane_arrives_for_its_warp_only_after_they_meet() {
    let exchange = |meet: &str| {
        two_warps(
            2,
            &format!(
                "st.shared.b32 [%s_t], %t; {meet} setp.eq.u32 %p1, %laneid, 0; @%p1 {ARRIVE} {}
                ld.shared.b32 %r0, [%r9]; // here\n RESULT",
                wait(4000, 0)
            ),
        )
    };
    exchange("bar.warp.sync -1;").gives(|t| t ^ 32);
    exchange("").fails_in_thread(Race, 33);
}

#[test]
fn one_lane_waits_for_its_warp_only_if_they_meet() {
    let exchange = |meet: &str| {
        two_warps(
            64,
            &format!(
                "st.shared.b32 [%s_t], %t; {ARRIVE} setp.ne.u32 %p1, %laneid, 0; @%p1 bra on; {}
                on: {meet} ld.shared.b32 %r0, [%r9]; RESULT",
                wait(4000, 0)
            ),
        )
    };
    exchange("bar.warp.sync -1;").gives(|t| t ^ 32);
    assert!(exchange("").run().is_err_and(|error| matches!(error.kind(), Race | NeverWritten)));
}

#[test]
fn lanes_of_one_warp_can_wait_for_each_other() {
    for (guard, arrivals) in [("!%first", 63), ("%first", 1)] {
        let body = format!("@{guard} bra go; {} ret; go: {ARRIVE}", wait(4000, 0));
        two_warps(arrivals, &body).passes();
    }
}

#[test]
fn a_state_names_the_phase_of_its_arrival() {
    let test = |arrivals: u32, state: &str| {
        two_warps(
            arrivals,
            &format!(
                "mbarrier.arrive.shared.b64 %d0, [%s+4000]; bar.sync 0;
                mbarrier.test_wait.shared.b64 %p1, [%s+4000], {state}; // here
                selp.b32 %r0, 1, 0, %p1; RESULT"
            ),
        )
    };
    test(64, "%d0").gives(|_| 1);
    test(65, "%d0").gives(|_| 0);
    test(64, "%d1").fails(BadMbarrier);
}

#[test]
fn a_wait_that_cannot_end_is_located() {
    let error = two_warps(65, &format!("{ARRIVE}\n{} // here\n", wait(4000, 0))).fails(Deadlock);
    assert!(error.to_string().contains("lacks 1 of 65 arrivals"), "{error}");
    two_warps(65, &wait(4000, 1)).passes();
    two_warps(65, &wait(4000, 2)).fails(BadMbarrier);
}

#[test]
fn an_arrival_must_be_sure_of_its_phase() {
    two_warps(32, &format!("{ARRIVE} // here\n")).fails_in_thread(BadMbarrier, 32);
    two_warps(31, ARRIVE).fails_in_thread(BadMbarrier, 0);
    two_warps(64, &format!("{ARRIVE} {} {ARRIVE}", wait(4000, 0))).passes();
}

#[test]
fn a_waiter_must_not_be_overtaken() {
    // The first warp ends two phases, and the second waits for the first of them.
    let phases = |early: &str, late: &str| {
        let (first, reply) = (wait(4000, 0), wait(4008, 0));
        let body =
            format!("{early} @%p0 {ARRIVE} {first} {late} @!%p0 ret; {reply} {ARRIVE} // here\n");
        two_warps(32, &body)
    };
    let reply = "@!%p0 mbarrier.arrive.shared.b64 _, [%s+4008];";
    phases("", reply).passes();
    phases(reply, "").fails(Race);
}

#[test]
fn a_waiter_must_not_run_two_phases_ahead() {
    let late = |sync: &str| {
        let (first, second) = (wait(4000, 0), wait(4000, 1));
        let body = format!("@!%p0 bra on; {ARRIVE} {first} {ARRIVE} on: {sync} {second} // here\n");
        two_warps(32, &body)
    };
    late("bar.sync 0;").passes();
    late("").fails_in_thread(Race, 32);
}

#[test]
fn expected_bytes_must_precede_an_arrival() {
    let expect = |sync: &str| {
        let expect = "@%first mbarrier.expect_tx.relaxed.cta.shared.b64 [%s+4000], 0;";
        two_warps(32, &format!("{expect} {sync} @!%p0 {ARRIVE} // here\n"))
    };
    expect("bar.sync 0;").passes();
    expect("").fails(Race);
}

#[test]
fn an_mbarrier_is_not_data() {
    let store = "@%first st.shared.b32 [%s+4004], 0;";
    let invalidate = "@%first mbarrier.inval.shared.b64 [%s+4000];";
    two_warps(1, store).fails(BadMbarrier);
    two_warps(1, "ld.shared.b32 %r0, [%s+4000];").fails(BadMbarrier);
    two_warps(1, "@%first mbarrier.init.shared.b64 [%s+4000], 1;").fails(BadMbarrier);
    two_warps(1, &format!("{invalidate} {store}")).passes();
    two_warps(1, &format!("{invalidate} @%first {ARRIVE}")).fails(BadMbarrier);
    two_warps(64, &format!("{ARRIVE} {invalidate}")).fails(Race);
    two_warps(0, "").fails(BadMbarrier);
    two_warps(1, "mbarrier.arrive.shared.b64 _, [%s+4004];").fails(Misaligned);
}
