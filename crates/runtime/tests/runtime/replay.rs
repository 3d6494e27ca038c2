//! What a repeated call asks of the CUDA and HIP drivers, as their mocks count it.

use std::sync::atomic::{AtomicI32, AtomicI64, Ordering};
use std::thread;
use std::time::Duration;

use tosac_runtime::manifest::{Buffer, Step, TensorType};
use tosac_runtime::{Device, ElementType, ErrorKind, Program, Tensor};

use crate::mock::with_libraries;
use crate::samples::*;
use crate::sizes::{counted_loop, size};
use crate::source::{add_round_numbers, translate};
use crate::{assert_error, cuda, hip};

#[derive(Clone, Copy, PartialEq)]
pub enum Api {
    Cuda,
    Hip,
}

#[derive(Debug, Default, PartialEq)]
pub struct Counts {
    pub allocations: i64,
    pub waits: i64,
    pub unpinned_transfers: i64,
    /// Launches and copies outside graphs.
    pub plain_commands: i64,
    pub graphs_begun: i64,
    pub graph_launches: i64,
    pub updates: i64,
    pub live_graphs: i64,
    /// Of programmatic dependent launch, on a stream and in a graph.
    pub early_launches: i64,
    pub early_edges: i64,
}

/// A call that waits once, and does nothing else that is counted.
fn one_wait() -> Counts {
    Counts { waits: 1, ..Counts::default() }
}

impl Api {
    pub fn with_mock(self, defines: &[&str], graphs: &str, body: fn(Self)) {
        let mocks = if self == Self::Cuda { cuda::driver } else { hip::mocks };
        with_libraries(|| Some(mocks(defines)?.variable("TOSAC_GRAPHS", graphs)), || body(self));
    }

    pub fn device(self) -> Device {
        if self == Self::Cuda { Device::cuda(0) } else { Device::hip(1) }.unwrap()
    }

    pub fn load(self, parts: Parts) -> Program {
        let parts = if self == Self::Cuda { parts } else { translate(parts, "hip", "gfx942") };
        self.device().load(&parts.bundle()).unwrap()
    }

    /// One of the mock's variables, which must have this type.
    unsafe fn variable<T>(self, name: &str) -> &'static T {
        let file = if self == Self::Cuda { "libcuda.so.1" } else { "libamdhip64.so.7" };
        // SAFETY: this is the mock, which the runtime keeps loaded.
        unsafe { *libloading::Library::new(file).unwrap().get(name).unwrap() }
    }

    pub fn live_modules(self) -> i32 {
        // SAFETY: it is an atomic int.
        unsafe { self.variable::<AtomicI32>("mock_live_modules") }.load(Ordering::Acquire)
    }

    /// The waits for an event so far, and the least work that was queued behind one.
    pub fn event_waits(self) -> [i64; 2] {
        // SAFETY: they are atomic longs.
        ["mock_event_waits", "mock_least_ahead"]
            .map(|name| unsafe { self.variable::<AtomicI64>(name) }.load(Ordering::Relaxed))
    }

    /// Tells how the counts have changed since this call.
    pub fn start_counting(self) -> impl Fn() -> Counts {
        // SAFETY: they are atomic longs.
        let counts: &[AtomicI64; 10] = unsafe { self.variable("mock_counts") };
        let before = counts.each_ref().map(|count| count.load(Ordering::Relaxed));
        move || {
            let since = |index: usize| counts[index].load(Ordering::Relaxed) - before[index];
            Counts {
                allocations: since(0),
                waits: since(1),
                unpinned_transfers: since(2),
                plain_commands: since(3),
                graphs_begun: since(4),
                graph_launches: since(5),
                updates: since(6),
                live_graphs: since(7),
                early_launches: since(8),
                early_edges: since(9),
            }
        }
    }

    /// Checks a call's results, and gives its counts.
    #[track_caller]
    fn call_with(self, program: &mut Program, inputs: &[Tensor], outputs: &[Tensor]) -> Counts {
        let counts = self.start_counting();
        let found = program.run(inputs).unwrap();
        let start = |tensor: &Tensor| tensor.to_vec::<f32>().unwrap()[0];
        let starts = |tensors: &[Tensor]| tensors.iter().map(start).collect::<Vec<_>>();
        assert!(found == outputs, "they start {:?}, for {:?}", starts(&found), starts(outputs));
        counts()
    }

    #[track_caller]
    fn call(self, program: &mut Program, start: f32, end: f32) -> Counts {
        self.call_with(program, &[counting_from(start)], &[counting_from(end)])
    }
}

/// Each test runs on both mocks, built with these defines, and with this value of `TOSAC_GRAPHS`.
macro_rules! on_both {
    ($($name:ident: $defines:expr, $graphs:expr;)*) => {$(
        mod $name {
            #[test]
            fn on_cuda() {
                super::Api::Cuda.with_mock(&$defines, $graphs, super::$name);
            }

            #[test]
            fn on_hip() {
                super::Api::Hip.with_mock(&$defines, $graphs, super::$name);
            }
        }
    )*};
}

on_both! {
    a_repeated_call_is_one_graph_and_one_wait: [], "1";
    short_runs_need_no_graph: [], "1";
    a_very_long_run_is_a_few_graphs: [], "1";
    each_branch_has_its_graph: [], "1";
    a_loop_that_waits_replays_its_round: [], "1";
    a_counter_is_updated_in_place_where_that_is_cheap: [], "1";
    a_loop_that_never_waits_is_replayed_in_pieces: [], "1";
    an_interrupted_loop_leaves_the_program_whole: [], "1";
    shapes_have_their_own_graphs_until_a_buffer_grows: [], "1";
    few_graphs_are_kept: [], "1";
    many_tensors_share_one_wait: [], "1";
    tensors_pass_without_pinned_memory: ["PIN_RESULT=2"], "1";
    graphs_can_be_switched_off: [], "0";
    a_driver_may_lack_graphs: ["NO_GRAPHS"], "1";
    a_refused_node_is_tried_once: ["ADD_NODE_RESULT=1"], "1";
    a_refused_instance_is_tried_once: ["INSTANTIATE_RESULT=2"], "1";
    a_failed_graph_launch_fails_one_call: ["GRAPH_LAUNCH_RESULT=2"], "1";
}

/// `count` launches that each add one, between two copies.
fn chain(count: u64) -> Vec<Step> {
    let adds = (0..count).map(|step| add_one(slot(step % 2), slot(1 - step % 2)));
    let (first, last) = (copy(input(), slot(0)), copy(slot(count % 2), output()));
    [first].into_iter().chain(adds).chain([last]).collect()
}

/// Copies each input, of any length, to its output. The first goes by way of the workspace.
fn pass_through(tensors: usize) -> Parts {
    let length = |index| format!("arg{index}[0]");
    let vector =
        |index| TensorType { element: ElementType::F32, shape: vec![size(&length(index))] };
    let bytes = |index| size(&format!("4 * {}", length(index)));
    let pass = |index, from, to| Step::Copy { from, to, bytes: bytes(index) };
    let mut parts = nothing();
    parts.manifest.inputs = (0..tensors).map(vector).collect();
    parts.manifest.outputs = parts.manifest.inputs.clone();
    parts.manifest.workspace_bytes = bytes(0);
    let first = [(input(), output()), (output(), slot(0)), (slot(0), output())];
    let others = (1..tensors).map(|i| pass(i, at(Buffer::Input(i), 0), at(Buffer::Output(i), 0)));
    parts.manifest.program =
        first.map(|(from, to)| pass(0, from, to)).into_iter().chain(others).collect();
    parts
}

fn filled(length: u64, value: f32) -> Tensor {
    Tensor::from_slice(&[length], &vec![value; length as usize]).unwrap()
}

fn a_repeated_call_is_one_graph_and_one_wait(api: Api) {
    let mut program = api.load(with_program(chain(5)));
    let first = Counts { allocations: 2, plain_commands: 7, ..one_wait() };
    assert_eq!(api.call(&mut program, 0., 5.), first);
    let replayed = Counts { graph_launches: 1, ..one_wait() };
    assert_eq!(
        api.call(&mut program, 1., 6.),
        Counts { graphs_begun: 1, live_graphs: 1, ..replayed }
    );
    for start in [2., 9., -4.] {
        assert_eq!(api.call(&mut program, start, start + 5.), replayed);
    }

    let counts = api.start_counting();
    let times = program.bench(&[counting_from(0.)], 2, 8).unwrap();
    assert_eq!(times, [Duration::from_millis(5); 8]);
    assert_eq!(counts(), Counts { graph_launches: 10, ..one_wait() });
    assert_eq!(program.graph_launches(), 14);
}

fn short_runs_need_no_graph(api: Api) {
    let mut program = api.load(add_two());
    for (start, allocations) in [(0., 2), (1., 0), (2., 0)] {
        let counts = api.call(&mut program, start, start + 2.);
        assert_eq!(counts, Counts { allocations, plain_commands: 2, ..one_wait() });
    }
}

fn a_very_long_run_is_a_few_graphs(api: Api) {
    let mut program = api.load(with_program(chain(2500)));
    let counts = [0., 1., 2.].map(|start| api.call(&mut program, start, start + 2500.));
    assert_eq!(counts[2], Counts { graph_launches: 3, ..one_wait() });
}

fn each_branch_has_its_graph(api: Api) {
    let branch = Step::If { condition: slot(2).into(), then: chain(3), otherwise: chain(4) };
    let mut program = api.load(with_program(vec![first_is_below_ten(input(), slot(2)), branch]));
    for call in 0..4 {
        for counts in [api.call(&mut program, 0., 3.), api.call(&mut program, 20., 24.)] {
            let replayed = Counts { waits: 2, plain_commands: 1, graph_launches: 1, ..one_wait() };
            assert_eq!(counts == replayed, call >= 2, "call {call}: {counts:?}");
        }
    }
}

fn a_loop_that_waits_replays_its_round(api: Api) {
    let mut program = api.load(count_to_ten());
    assert_eq!(api.call(&mut program, -90., 10.).graph_launches, 99);
    // It waits for 8 conditions and the result. The runs before and after the loop are short.
    let expected = Counts { waits: 9, graph_launches: 7, plain_commands: 3, ..Counts::default() };
    assert_eq!(api.call(&mut program, 3., 10.), expected);
}

fn a_counter_is_updated_in_place_where_that_is_cheap(api: Api) {
    let mut program = api.load(add_round_numbers(100, true));
    api.call(&mut program, 0., 5050.);
    let waits = Counts { waits: 102, ..Counts::default() };
    let expected = match api {
        Api::Cuda => Counts { graph_launches: 100, updates: 100, plain_commands: 1, ..waits },
        Api::Hip => Counts { plain_commands: 301, ..waits },
    };
    assert_eq!(api.call(&mut program, 1., 5051.), expected);
}

/// The early launches of a first call, and the early edges of the graph of the second.
fn early_counts(api: Api) -> (i64, i64) {
    let mut parts = with_program(chain(5));
    parts.manifest.kernels[0].starts_early = true;
    let mut program = api.load(parts);
    (api.call(&mut program, 0., 5.).early_launches, api.call(&mut program, 1., 6.).early_edges)
}

#[test]
fn kernels_start_early_behind_kernels_and_not_behind_copies() {
    Api::Cuda.with_mock(&["CAPABILITY=90"], "1", |api| assert_eq!(early_counts(api), (5, 4)));
}

#[test]
fn an_old_driver_starts_nothing_early() {
    Api::Cuda.with_mock(&[], "1", |api| assert_eq!(early_counts(api), (0, 0)));
}

#[test]
fn early_starts_can_be_switched_off() {
    let mocks = || Some(cuda::driver(&["CAPABILITY=90"])?.variable("TOSAC_PDL", "0"));
    with_libraries(mocks, || assert_eq!(early_counts(Api::Cuda), (0, 0)));
}

#[test]
fn a_refused_update_is_tried_once() {
    Api::Cuda.with_mock(&["UPDATE_RESULT=1"], "1", |api| {
        let mut program = api.load(add_round_numbers(10, true));
        let counts = api.call(&mut program, 0., 55.);
        assert_eq!((counts.updates, counts.graph_launches, counts.live_graphs), (1, 1, 0));
        let plain = Counts { waits: 12, plain_commands: 31, ..Counts::default() };
        assert_eq!(api.call(&mut program, 1., 56.), plain);
    });
}

fn a_loop_that_never_waits_is_replayed_in_pieces(api: Api) {
    // On CUDA one graph serves most pieces, and is updated while it is in flight.
    let mut program = api.load(add_round_numbers(1000, false));
    let counts = [0., 1., 2.].map(|start| api.call(&mut program, start, start + 500_500.));
    let (updates, live_graphs) = if api == Api::Cuda { (860, 3) } else { (0, 12) };
    assert_eq!(counts[2], Counts { graph_launches: 12, updates, ..one_wait() });
    assert_eq!(counts[0].live_graphs + counts[1].live_graphs, live_graphs);
}

fn an_interrupted_loop_leaves_the_program_whole(api: Api) {
    // The first element's top byte is 63 for 1.0, and then it never ends. For -2.0 it is -64.
    let mut program = api.load(counted_loop("max(r1, -r1 - r0 - 1)"));
    for is_called_again in [true, false] {
        let (interrupter, counts) = (program.interrupter(), api.start_counting());
        let endless = thread::spawn(move || (program.run(&[counting_from(1.)]), program));
        // This is more work than the mock lets a stream hold.
        while counts().graph_launches < 100
            && counts().plain_commands < 10_000
            && !endless.is_finished()
        {
            thread::sleep(Duration::from_millis(1));
        }
        interrupter.interrupt();
        let result;
        (result, program) = endless.join().unwrap();
        assert_error(result, ErrorKind::Interrupted, "rounds of a loop");
        let counts = counts();
        assert!(counts.graph_launches >= 100 && counts.graphs_begun <= 2, "{counts:?}");
        assert!(counts.waits <= counts.graph_launches / 8, "{counts:?}");
        // Either way, graphs are still in flight: at the next upload, or when the program is dropped.
        if is_called_again {
            api.call(&mut program, -2., 62.);
        }
    }
}

fn shapes_have_their_own_graphs_until_a_buffer_grows(api: Api) {
    let (mut program, mut value) = (api.load(pass_through(1)), 0.);
    let mut call = |length| {
        value += 1.;
        api.call_with(&mut program, &[filled(length, value)], &[filled(length, value)])
    };
    let replayed = Counts { graph_launches: 1, ..one_wait() };
    let counts = [100, 7, 100, 7, 100, 7].map(&mut call);
    assert!(counts[4] == replayed && counts[5] == replayed, "{counts:?}");

    // The mock gives the same addresses again, so the run for 7 looks as it did.
    let grown = call(101);
    assert_eq!((grown.allocations, grown.live_graphs), (3, -2));
    let counts = [7, 7, 7].map(&mut call);
    assert_eq!(counts[0], Counts { plain_commands: 3, ..one_wait() });
    assert_eq!(counts[2], replayed);
}

fn few_graphs_are_kept(api: Api) {
    let mut program = api.load(pass_through(1));
    let counts = api.start_counting();
    let mut call = |length| {
        let tensors = [filled(length, length as f32)];
        api.call_with(&mut program, &tensors, &tensors)
    };
    for length in (1..=100).rev().cycle().take(300) {
        call(length);
    }
    assert_eq!(counts().graphs_begun, 0, "a cycle that does not fit gains nothing from graphs");
    for length in (1..=100).rev() {
        call(length);
        assert_eq!(call(length).graph_launches, 1);
    }
    assert_eq!(counts().live_graphs, 64);
    assert_eq!((call(64).graph_launches, call(65).graph_launches), (1, 0));
}

/// The counts of a third call, with tensors of these lengths.
fn pass_tensors(api: Api, lengths: &[u64]) -> Counts {
    let mut program = api.load(pass_through(lengths.len()));
    let [_, _, counts] = [0, 10, 20].map(|first| {
        let tensor = |(&length, value)| filled(length, value as f32);
        let tensors: Vec<Tensor> = lengths.iter().zip(first..).map(tensor).collect();
        api.call_with(&mut program, &tensors, &tensors)
    });
    counts
}

fn many_tensors_share_one_wait(api: Api) {
    const MEBIBYTE: u64 = 1 << 18;
    let replayed = Counts { graph_launches: 1, ..one_wait() };
    assert_eq!(pass_tensors(api, &[1, 65, 1000, 3, MEBIBYTE]), replayed);
    // A big input is waited for, since it is borrowed. A big output shares the last wait.
    let counts = pass_tensors(api, &[5, MEBIBYTE + 1, 9]);
    assert_eq!(counts, Counts { waits: 2, unpinned_transfers: 2, ..replayed });
    // The fifth input finds the pinned memory full, and so do the last three outputs.
    let counts = pass_tensors(api, &[MEBIBYTE; 6]);
    assert_eq!(counts, Counts { waits: 2, unpinned_transfers: 4, ..replayed });
}

fn tensors_pass_without_pinned_memory(api: Api) {
    let expected = Counts { waits: 3, unpinned_transfers: 4, graph_launches: 1, ..one_wait() };
    assert_eq!(pass_tensors(api, &[5, 9]), expected);
}

/// Four calls launch plainly, and begin this many graphs in all.
fn launches_plainly(api: Api, graphs_begun: i64) {
    let mut program = api.load(with_program(chain(5)));
    let counts = api.start_counting();
    for start in [0., 1., 2., 3.] {
        api.call(&mut program, start, start + 5.);
    }
    assert_eq!(
        counts(),
        Counts { allocations: 2, waits: 4, plain_commands: 28, graphs_begun, ..Counts::default() }
    );
}

fn graphs_can_be_switched_off(api: Api) {
    launches_plainly(api, 0);
}

fn a_driver_may_lack_graphs(api: Api) {
    launches_plainly(api, 0);
}

fn a_refused_node_is_tried_once(api: Api) {
    launches_plainly(api, 1);
}

fn a_refused_instance_is_tried_once(api: Api) {
    launches_plainly(api, 1);
}

fn a_failed_graph_launch_fails_one_call(api: Api) {
    let mut program = api.load(with_program(chain(5)));
    api.call(&mut program, 0., 5.);
    assert_error(program.run(&[counting_from(1.)]), ErrorKind::OutOfMemory, "launching a graph");
    for start in [2., 3.] {
        let counts = api.call(&mut program, start, start + 5.);
        assert_eq!(counts, Counts { plain_commands: 7, ..one_wait() });
    }
}
