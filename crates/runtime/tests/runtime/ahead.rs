//! Loops that run ahead of their conditions, and streaming: the order of the calls to the mocks.

use std::ops::ControlFlow;

use tosac_runtime::manifest::{LoopKind, Step};
use tosac_runtime::{ErrorKind, Program};

use crate::assert_error;
use crate::replay::Api;
use crate::samples::*;
use crate::sizes::counted_loop;

/// Its kernels ignore the flag, so a round that is queued ahead shows in the result.
fn marked() -> Parts {
    let mut parts = count_to_ten();
    let Step::While { kind, .. } = &mut parts.manifest.program[1] else { unreachable!() };
    *kind = LoopKind::RunsAhead;
    parts
}

/// The first elements of what each round shows and of the result, from a call that starts at -10.
fn streamed(program: &mut Program, stop: u64) -> (Vec<f32>, f32) {
    let mut shown = Vec::new();
    let results = program.run_streaming(&[counting_from(-10.)], &[0], |rounds, watched| {
        shown.push(watched[0].to_vec::<f32>().unwrap()[0]);
        assert_eq!(rounds, shown.len() as u64);
        if rounds == stop { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    (shown, results.unwrap()[0].to_vec::<f32>().unwrap()[0])
}

fn up_to(last: i8) -> Vec<f32> {
    (-9..=last).map(f32::from).collect()
}

fn check_order(api: Api) {
    let mut program = api.load(marked());
    for call in 1..=3 {
        let counts = api.start_counting();
        assert_eq!(program.run(&[counting_from(-10.)]).unwrap(), [counting_from(11.)]);
        // The first four of the 21 conditions drain the stream, as the result does.
        assert_eq!((counts().waits, counts().unpinned_transfers), (4 + 1, 0));
        // Behind each of the others are a round's two commands, the next test, and its read.
        assert_eq!(api.event_waits(), [17 * call, 4]);
    }
    assert_eq!(program.run(&[counting_from(7.)]).unwrap(), [counting_from(10.)]);

    assert_eq!(streamed(&mut program, 99), (up_to(10), 11.));
    assert_eq!(streamed(&mut program, 2), (up_to(-8), -8.));
    assert_eq!(streamed(&mut program, 7), (up_to(-3), -2.));

    let before = api.event_waits();
    assert_eq!(streamed(&mut api.load(count_to_ten()), 99), (up_to(10), 10.));
    assert_eq!(api.event_waits(), before);
    // Where the host decides, no round is queued in vain.
    assert_eq!(streamed(&mut api.load(counted_loop("19 - r0")), 99), (up_to(10), 10.));
    assert_eq!(api.event_waits()[0], before[0] + 16);
}

#[test]
fn cuda_queues_a_round_before_it_waits_for_the_one_before() {
    Api::Cuda.with_mock(&[], "1", check_order);
}

#[test]
fn hip_does_so_without_graphs() {
    Api::Hip.with_mock(&[], "0", check_order);
}

#[test]
fn streaming_needs_no_pinned_memory() {
    Api::Cuda.with_mock(&["PIN_RESULT=2"], "1", |api| {
        assert_eq!(streamed(&mut api.load(marked()), 99).0, up_to(10));
    });
}

#[test]
fn a_loop_that_runs_ahead_has_no_wait_inside() {
    let mut parts = marked();
    let inner = parts.manifest.program[1].clone();
    let Step::While { body, .. } = &mut parts.manifest.program[1] else { unreachable!() };
    body.push(inner);
    assert_error(parts.join(), ErrorKind::Bundle, "a step that the host waits for");
}
