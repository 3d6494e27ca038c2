//! Calls on a framework's GPU memory and streams. The mocks run a stream's work only when something
//! waits for it, so a missing order between two streams gives a wrong value.

use std::ptr::null_mut;
use std::thread;
use std::time::{Duration, Instant};

use tosac_runtime::dlpack::{self, DLDevice, DLTensor};
use tosac_runtime::manifest::{Buffer, Condition, Size, State, Step};
use tosac_runtime::{Device, DeviceTensor, ElementType, Error, ErrorKind, Program};

use crate::dlpack::{Strided, check_layouts, passing};
use crate::endurance::growth;
use crate::framework::Framework;
use crate::mock::alone;
use crate::replay::{Api, Counts};
use crate::samples::*;
use crate::{assert_error, skip};

static SHAPE: [i64; 1] = [LENGTH as i64];

impl Framework {
    fn vector(&self, start: f32) -> usize {
        self.upload(counting_from(start).bytes())
    }

    #[track_caller]
    fn expect(&self, address: usize, stream: usize, start: f32) {
        assert_eq!(self.download(address, BYTES, stream), counting_from(start).bytes());
    }

    fn describe(&self, address: usize) -> DLTensor {
        DLTensor {
            data: address as _,
            device: dlpack::place(&self.device),
            ndim: 1,
            dtype: ElementType::F32.into(),
            shape: SHAPE.as_ptr().cast_mut(),
            strides: null_mut(),
            byte_offset: 0,
        }
    }
}

fn run(program: &mut Program, from: usize, to: usize, stream: usize) -> Result<(), Error> {
    let [from, to] = [from, to].map(|at| DeviceTensor::new(at as _, ElementType::F32, &[LENGTH]));
    // SAFETY: the tests keep the memory and the stream until the work has ended.
    unsafe { program.run_on_stream(&[from], &[to], stream as _) }
}

fn call(program: &mut Program, from: DLTensor, to: DLTensor, stream: usize) -> Result<(), Error> {
    // SAFETY: as in `run`.
    unsafe { dlpack::call(program, &[from], &[to], stream) }
}

fn allocating(program: &mut Program, from: DLTensor, stream: usize) -> dlpack::GpuTensor {
    // SAFETY: as in `run`.
    unsafe { dlpack::call_allocating(program, &[from], stream) }.unwrap().remove(0)
}

/// Three of its launches touch only the workspace, which is enough for a graph.
fn add_five() -> Parts {
    let places = [input(), slot(0), slot(1), slot(0), slot(1), output()];
    with_program(places.windows(2).map(|pair| add_one(pair[0].clone(), pair[1].clone())).collect())
}

/// Gives its input plus the number of calls so far, this one included.
fn add_calls() -> Parts {
    let total = || at(Buffer::State(0), 0);
    let sum = launch(0, vec![input(), total(), output()]);
    let mut parts = with_program(vec![add_one(total(), slot(0)), copy(slot(0), total()), sum]);
    parts.manifest.state = vec![State {
        bytes: Size::Fixed(BYTES),
        initial: None,
        assertions: Vec::new(),
        entry: None,
    }];
    parts
}

fn work_goes_on_the_callers_stream(it: &Framework) {
    let mut program = it.load(add_five());
    for (start, stream) in [(1., it.stream()), (2., 0), (3., 1), (4., 2), (5., it.stream())] {
        let (source, from, to) = (it.vector(start), it.vector(0.), it.vector(0.));
        let theirs = if stream == 1 { 0 } else { stream };
        it.copy(source, from, BYTES, theirs);
        run(&mut program, from, to, stream).unwrap();
        it.expect(to, theirs, start + 5.);
    }
    let (from, to, stream) = (it.vector(9.), it.vector(0.), it.stream());
    thread::scope(|scope| _ = scope.spawn(|| run(&mut program, from, to, stream).unwrap()));
    it.expect(to, stream, 14.);
}

fn calls_keep_their_order_across_streams(it: &Framework) {
    let mut program = it.load(add_calls());
    let (from, results) = (it.vector(0.), [(); 3].map(|()| (it.vector(0.), it.stream())));
    results.iter().for_each(|&(to, stream)| run(&mut program, from, to, stream).unwrap());
    it.expect(results[1].0, results[1].1, 2.);
    assert_eq!(program.run(&[counting_from(0.)]).unwrap(), [counting_from(4.)]);
    it.expect(results[2].0, results[2].1, 3.);
    it.expect(results[0].0, results[0].1, 1.);
    // Its memory is not freed under work that is still queued.
    run(&mut program, from, results[0].0, results[0].1).unwrap();
    drop(program);
    it.expect(results[0].0, results[0].1, 5.);
}

fn memory_and_streams_may_go_between_calls(it: &Framework) {
    let steps = [(input(), slot(0)), (slot(0), slot(1)), (slot(1), output())];
    let copies = with_program(steps.map(|(from, to)| copy(from, to)).into());
    let mut programs =
        [(it.load(add_five()), 5.), (it.load(copies), 0.), (it.load(count_to_ten()), 7.)];
    for (program, added) in &mut programs {
        for _ in 0..4 {
            let (from, to, stream) = (it.vector(3.), it.vector(0.), it.stream());
            run(program, from, to, stream).unwrap();
            it.expect(to, stream, 3. + *added);
            it.clear();
        }
    }
}

fn any_layout_passes_between_gpu_and_host(it: &Framework) {
    for sides in [[true, true], [true, false], [false, true]] {
        check_layouts(&it.device, &|parts| it.bundle(parts), |program, from, to| {
            let stream = it.stream();
            let describe = |tensor: &mut Strided, is_on_gpu: bool| match tensor.on_host() {
                host if !is_on_gpu => host,
                host => {
                    let (data, device) =
                        (it.upload(&tensor.memory) as _, dlpack::place(&it.device));
                    DLTensor { data, device, ..host }
                }
            };
            let (source, target) = (describe(from, sides[0]), describe(to, sides[1]));
            call(program, source, target, stream).unwrap();
            if sides[1] {
                to.memory = it.download(target.data as usize, to.memory.len() as u64, stream);
            }
            it.clear();
        });
    }
}

fn an_output_may_overlap_an_input(it: &Framework) {
    let mut program =
        it.load(with_program(vec![add_one(input(), output()), add_one(input(), output())]));
    for shift in [0, 16, 4] {
        let (both, stream) = (it.upload(&counting_from(7.).bytes().repeat(2)), it.stream());
        run(&mut program, both, both + shift, stream).unwrap();
        it.expect(both + shift, stream, 8.);
    }
}

fn an_input_is_kept_for_as_long_as_it_is_read(it: &Framework) {
    let update = || [add_one(output(), slot(0)), copy(slot(0), output())];
    let rounds = |body: Vec<Step>| {
        let condition = Condition::NotNegative("2 - r0".parse().unwrap());
        Step::While {
            kind: Default::default(),
            counter: Some(0),
            before: Vec::new(),
            condition,
            body,
        }
    };
    let start = || [copy(input(), output())];
    for (program, may_share, added) in [
        ([&start()[..], &update()].concat(), true, 1.),
        ([&start()[..], &[rounds(update().into())]].concat(), true, 3.),
        ([&start()[..], &update(), &start()].concat(), false, 0.),
        (vec![rounds([&start()[..], &update()].concat())], false, 1.),
    ] {
        let (parts, both, stream) = (with_program(program), it.vector(7.), it.stream());
        assert_eq!(parts.manifest.may_share(0, 0), may_share);
        run(&mut it.load(parts), both, both, stream).unwrap();
        it.expect(both, stream, 7. + added);
    }
}

fn a_tensor_on_another_gpu_is_named(it: &Framework) {
    let (mut program, here) = (it.load(add_two()), it.describe(it.vector(0.)));
    let device = DLDevice { device_id: 9, ..here.device };
    let words = format!("output 0 is on {device}, but the program is on {}", here.device);
    assert_error(
        call(&mut program, here, DLTensor { device, ..here }, 0),
        ErrorKind::Tensor,
        &words,
    );
    let words = "input 0 has a null pointer";
    assert_error(run(&mut program, 0, here.data as usize, 0), ErrorKind::Tensor, words);
}

fn allocated_results_outlive_their_program_and_their_readers(it: &Framework) {
    let mut program = it.load(add_five());
    let [ours, theirs] = [it.stream(), it.stream()];
    let (first, other, kept) =
        (it.describe(it.vector(1.)), it.describe(it.vector(50.)), it.vector(0.));
    // Another stream is still to read this one when it is dropped, and its memory is used again.
    let result = allocating(&mut program, first, ours);
    // SAFETY: the stream is live.
    unsafe { result.ready_on(theirs) }.unwrap();
    it.copy(result.describe().data as usize, kept, BYTES, theirs);
    drop(result);
    for _ in 0..40 {
        allocating(&mut program, other, ours);
        it.wait(ours);
    }
    it.expect(kept, theirs, 6.);

    let results = [first, other].map(|from| allocating(&mut program, from, ours));
    results[0].wait().unwrap();
    it.expect(results[0].describe().data as usize, theirs, 6.);
    assert_eq!(results[0].to_host().unwrap(), counting_from(6.));
    drop(program);
    assert_eq!(results[1].to_host().unwrap(), counting_from(55.));
}

fn a_call_can_be_captured(it: &Framework) {
    let (mut program, stream) = (it.load(add_five()), it.stream());
    let (later, from, to) = (it.vector(20.), it.vector(0.), it.upload(&[0; 256]) + 4);
    (0..3).for_each(|_| run(&mut program, from, to, stream).unwrap());
    let work = || run(&mut program, from, to, stream).unwrap();
    it.capture(stream, work, || it.copy(later, from, BYTES, stream));
    it.expect(to, stream, 25.);

    // The capture has the address of a buffer that then grows.
    let program = std::cell::RefCell::new(it.load(passing(ElementType::F32)));
    let (from, to) = (it.upload(&counting_from(3.).bytes().repeat(2)), it.upload(&[0; 512]) + 4);
    let pass = |rows| {
        let mut shape = [1, rows, LENGTH as i64];
        let [from, to] =
            [from, to].map(|at| DLTensor { ndim: 3, shape: shape.as_mut_ptr(), ..it.describe(at) });
        call(&mut program.borrow_mut(), from, to, stream).unwrap();
    };
    pass(1);
    it.capture(stream, || pass(1), || pass(2));
    it.expect(to, stream, 3.);
}

fn a_failed_assertion_shows_in_its_call_or_after_its_replay(it: &Framework) {
    // The input's first word is the number of the assertion that fails.
    let fail = Step::Copy { from: input(), to: at(Buffer::State(0), 0), bytes: Size::Fixed(4) };
    let mut parts = with_program(vec![fail, copy(input(), output())]);
    let assertions = vec!["the first".into(), "the second".into()];
    parts.manifest.state =
        vec![State { bytes: Size::Fixed(4), initial: None, assertions, entry: None }];
    let (mut program, to, stream) = (it.load(parts), it.vector(7.), it.stream());
    let failing = it.upload(&2u32.to_le_bytes().repeat(LENGTH as usize));
    assert_error(run(&mut program, failing, to, stream), ErrorKind::Tensor, "the second");
    run(&mut program, it.vector(0.), to, stream).unwrap();
    it.expect(to, stream, 0.);
    it.capture(stream, || run(&mut program, failing, to, stream).unwrap(), || {});
    it.wait(stream);
    // No call is made, which in this program would overwrite the number.
    assert_error(program.bench(&[counting_from(0.)], 0, 0), ErrorKind::Tensor, "the second");
}

fn what_cannot_be_captured_is_refused_and_spoils_no_capture(it: &Framework) {
    let [mut plain, mut waiting, mut cold] =
        [add_two(), count_to_ten(), passing(ElementType::F32)].map(|parts| it.load(parts));
    let (from, to, stream) = (it.describe(it.vector(1.)), it.describe(it.vector(0.)), it.stream());
    let (mut host, mut repeated) = (Strided::dense(ElementType::F32, [1, 1, LENGTH]), [0]);
    let work = || {
        let refused = |result, words| assert_error::<()>(result, ErrorKind::Unavailable, words);
        refused(call(&mut waiting, from, to, stream), "must read a condition");
        let on_host = DLTensor { data: host.on_host().data, device: DLDevice::HOST, ..to };
        refused(call(&mut plain, from, on_host, stream), "output 0 is on the host");
        let strided = DLTensor { strides: repeated.as_mut_ptr(), ..from };
        refused(call(&mut plain, strided, to, stream), "must load a kernel");
        let cube = DLTensor { data: from.data, device: from.device, ..host.on_host() };
        refused(call(&mut cold, cube, cube, stream), "must allocate");
        // SAFETY: as in `run`.
        let allocated = unsafe { dlpack::call_allocating(&mut plain, &[from], stream) };
        refused(allocated.map(drop), "would allocate its results");
        call(&mut plain, from, to, stream).unwrap();
    };
    it.capture(stream, work, || {});
    it.expect(to.data as usize, stream, 3.);
}

fn nothing_that_comes_and_goes_spoils_anothers_capture(it: &Framework) {
    let [captured, other] = [it.stream(), it.stream()];
    let (source, from, to) = (it.vector(1.), it.vector(0.), it.vector(0.));
    let mut earlier = it.load(add_five());
    let kept = allocating(&mut earlier, it.describe(source), other);
    let DLDevice { device_type, device_id } = kept.describe().device;
    let open = if device_type == DLDevice::CUDA { Device::cuda } else { Device::hip };
    let bundle = it.bundle(add_five());
    let work = || {
        it.copy(source, from, BYTES, captured);
        drop(earlier);
        assert_eq!(kept.to_host().unwrap(), counting_from(6.));
        drop(kept);
        let mut program = open(device_id as u32).unwrap().load(&bundle).unwrap();
        for _ in 0..3 {
            assert_eq!(program.run(&[counting_from(0.)]).unwrap(), [counting_from(5.)]);
        }
        for _ in 0..40 {
            allocating(&mut program, it.describe(source), other).describe();
        }
    };
    it.capture(captured, work, || {});
    it.expect(from, captured, 1.);

    // A program's load and its first call may be inside the capture too.
    let mut late = None;
    let work = || run(late.insert(it.load(add_five())), from, to, captured).unwrap();
    it.capture(captured, work, || {});
    it.expect(to, captured, 6.);
}

pub fn check_strided_input(device: Device) {
    let it = &Framework::new(device);
    let (mut program, stream) = (it.load(add_two()), it.stream());
    let padded =
        counting_from(4.).bytes().chunks(4).flat_map(|x| [x, &[0; 4]].concat()).collect::<Vec<_>>();
    let (mut strides, to) = ([2], it.vector(0.));
    let from = DLTensor { strides: strides.as_mut_ptr(), ..it.describe(it.upload(&padded)) };
    call(&mut program, from, it.describe(to), stream).unwrap();
    it.expect(to, stream, 6.);

    let vector = |address| DeviceTensor::new(address, ElementType::F32, &[LENGTH]);
    let (from, to) = (vector(from.data).with_strides(&[2]), it.vector(0.));
    // SAFETY: as in `run`.
    unsafe { program.run_on_stream(&[from], &[vector(to as _)], stream as _) }.unwrap();
    it.expect(to, stream, 6.);
}

fn check_streams(device: Device) {
    check_strided_input(device.clone());
    let it = &Framework::new(device);
    for check in [
        work_goes_on_the_callers_stream,
        calls_keep_their_order_across_streams,
        memory_and_streams_may_go_between_calls,
        any_layout_passes_between_gpu_and_host,
        an_output_may_overlap_an_input,
        an_input_is_kept_for_as_long_as_it_is_read,
        a_tensor_on_another_gpu_is_named,
        allocated_results_outlive_their_program_and_their_readers,
        a_call_can_be_captured,
        a_failed_assertion_shows_in_its_call_or_after_its_replay,
        what_cannot_be_captured_is_refused_and_spoils_no_capture,
        nothing_that_comes_and_goes_spoils_anothers_capture,
    ] {
        check(it);
        it.clear();
    }
}

fn check_costs(api: Api) {
    let it = &Framework::new(api.device());
    let places = [(); 6].map(|()| (it.vector(0.), it.vector(0.)));
    let (stream, counts) = (it.stream(), api.start_counting());
    let mut program = it.load(add_five());
    places[..2].iter().for_each(|&(from, to)| run(&mut program, from, to, stream).unwrap());
    assert_eq!(counts().allocations, 3, "only the weight, its pinned memory and the workspace");
    for (from, to) in &places[2..] {
        let counts = api.start_counting();
        run(&mut program, *from, *to, stream).unwrap();
        // No wait, no copy and no new graph, though every address is new.
        assert_eq!(counts(), Counts { plain_commands: 2, graph_launches: 1, ..Counts::default() });
    }
    let (from, counts) = (it.describe(places[0].0), api.start_counting());
    let grown = growth(|call| {
        allocating(&mut program, from, stream);
        if call % 100 == 0 {
            it.wait_for_all();
        }
    });
    let counts = counts();
    assert!(grown < 1000 && counts.allocations == 1 && counts.waits == 100, "{counts:?}");

    // Memory that was lent out is freed, or else the mock would run out.
    let grown = growth(|_| _ = allocating(&mut program, from, stream).describe());
    assert!(grown < 1000, "{grown}");

    // An argument that is given up is not copied.
    let update = vec![copy(input(), output()), add_one(output(), slot(0)), copy(slot(0), output())];
    let (mut program, both) = (it.load(with_program(update)), it.vector(0.));
    let counts = api.start_counting();
    run(&mut program, both, both, stream).unwrap();
    assert_eq!(counts(), Counts { plain_commands: 2, ..Counts::default() });

    // A capture keeps only the buffers that there were then.
    let mut program = it.load(passing(ElementType::F32));
    let (from, to) = (it.upload(&[0; 256]), it.upload(&[0; 512]) + 4);
    let mut pass = |length| {
        let mut shape = [1, 1, length];
        let [from, to] =
            [from, to].map(|at| DLTensor { ndim: 3, shape: shape.as_mut_ptr(), ..it.describe(at) });
        call(&mut program, from, to, stream).unwrap();
    };
    pass(1);
    it.capture(stream, || pass(1), || {});
    (2..=64).for_each(pass);
}

fn check_that_a_graph_keeps_its_program(api: Api) {
    let it = &Framework::new(api.device());
    let (from, to, stream) = (it.vector(1.), it.vector(0.), it.stream());
    let work = || run(&mut it.load(add_five()), from, to, stream).unwrap();
    it.capture(stream, work, || assert_eq!(api.live_modules(), 1));
    // Another thread frees it, once the graph is gone.
    let start = Instant::now();
    while api.live_modules() > 0 {
        assert!(start.elapsed() < Duration::from_secs(60), "the program was never freed");
        thread::sleep(Duration::from_millis(1));
    }
    it.expect(to, stream, 6.);
}

#[test]
fn a_cuda_graph_keeps_a_dropped_program_and_then_frees_it() {
    Api::Cuda.with_mock(&[], "1", check_that_a_graph_keeps_its_program);
}

#[test]
fn a_hip_graph_keeps_a_dropped_program_and_then_frees_it() {
    Api::Hip.with_mock(&[], "1", check_that_a_graph_keeps_its_program);
}

#[test]
fn cuda_takes_a_frameworks_memory_and_streams() {
    Api::Cuda.with_mock(&[], "1", |api| check_streams(api.device()));
}

#[test]
fn hip_takes_a_frameworks_memory_and_streams() {
    Api::Hip.with_mock(&[], "1", |api| check_streams(api.device()));
}

#[test]
fn a_repeated_call_on_cuda_neither_waits_nor_copies() {
    Api::Cuda.with_mock(&[], "1", check_costs);
}

#[test]
fn a_repeated_call_on_hip_neither_waits_nor_copies() {
    Api::Hip.with_mock(&[], "1", check_costs);
}

#[test]
fn a_gpu_here_takes_a_frameworks_memory_and_streams() {
    let nvidia = Device::cuda(0).ok().filter(|gpu| gpu.runs("ptx", "sm_80"));
    match nvidia.map_or_else(|| Device::hip(0), Ok) {
        // A capture forbids other threads to allocate.
        Ok(gpu) => alone(|| check_streams(gpu)),
        Err(_) => skip("there is no NVIDIA or AMD GPU"),
    }
}
