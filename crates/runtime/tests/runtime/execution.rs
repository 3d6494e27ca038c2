use tosac_runtime::manifest::{Access, Buffer, Size, Step, TensorType};
use tosac_runtime::{Bundle, Device, ElementType, ErrorKind, Program, Tensor};

use crate::assert_error;
use crate::samples::*;

fn on_sim(parts: Parts) -> Program {
    Device::sim().load(&parts.bundle()).unwrap()
}

/// What every device must do.
pub fn check_device(device: &Device) {
    check_device_with(device, &Parts::bundle);
}

/// `bundle` may put the samples into another language.
pub fn check_device_with(device: &Device, bundle: &dyn Fn(Parts) -> Bundle) {
    let expect = |parts: Parts, starts: &[(f32, f32)]| {
        let mut program = device.load(&bundle(parts)).unwrap();
        for &(start, end) in starts {
            let outputs = program.run(&[counting_from(start)]).unwrap();
            assert_eq!(outputs, [counting_from(end)], "{:?}", outputs[0].to_vec::<f32>());
        }
    };
    expect(add_two(), &[(0., 2.), (5., 7.)]);
    expect(count_to_ten(), &[(3., 10.), (9.5, 10.5), (20., 20.)]);

    let (then, otherwise) = (vec![add_one(input(), output())], vec![copy(input(), output())]);
    let branch = Step::If { condition: slot(0).into(), then, otherwise };
    let test = first_is_below_ten(input(), slot(0));
    expect(with_program(vec![test, branch]), &[(1., 2.), (11., 11.)]);

    let operands = vec![input(), input(), output()];
    let no_blocks = Step::Launch { kernel: 0, grid: [1, 0, 1].map(Size::Fixed), operands };
    expect(with_program(vec![copy(input(), output()), no_blocks]), &[(4., 4.)]);

    assert_eq!(device.load(&bundle(nothing())).unwrap().run(&[]).unwrap(), []);

    let mut empty = nothing();
    let tensors = [Tensor::from_slice::<f32>(&[0, 3], &[]).unwrap()];
    empty.manifest.inputs = vec![tensors[0].ty()];
    empty.manifest.outputs = vec![tensors[0].ty()];
    empty.manifest.program =
        vec![Step::Copy { from: input(), to: output(), bytes: Size::Fixed(0) }];
    assert_eq!(device.load(&bundle(empty)).unwrap().run(&tensors).unwrap(), tensors);

    crate::sizes::check_dynamic_shapes(device, bundle);
    crate::dlpack::check_layouts(device, bundle, crate::dlpack::call_on_host);

    let mut huge = nothing();
    huge.manifest.outputs = vec![TensorType::fixed(ElementType::F32, &[1 << 58])];
    huge.manifest.inputs.clear();
    let called = device.load(&bundle(huge)).and_then(|mut program| program.run(&[]));
    assert_error(called, ErrorKind::OutOfMemory, "output 0");

    let mut program = device.load(&bundle(count_to_ten())).unwrap();
    let timed = std::thread::spawn(move || program.bench(&[counting_from(8.)], 1, 3));
    let times = timed.join().unwrap().unwrap();
    assert!(times.len() == 3 && times.iter().all(|time| !time.is_zero()), "{times:?}");
}

#[test]
fn host_programs_run_on_sim_and_on_any_gpu_here() {
    let gpu = Device::cuda(0).ok().filter(|gpu| gpu.runs("ptx", "sm_80"));
    [Device::sim()].iter().chain(&gpu).for_each(check_device);
}

#[test]
fn wrong_inputs_are_named_and_harm_nothing() {
    let mut program = on_sim(add_two());
    let mut refused = |inputs: &[Tensor], words| {
        assert_error(program.run(inputs), ErrorKind::Tensor, words);
    };
    refused(&[], "@main(tensor<32xf32>) takes 1 input, not 0");
    refused(
        &[Tensor::from_slice(&[32], &[0i32; 32]).unwrap()],
        "input 0 is tensor<32xi32>, but @main takes tensor<32xf32>",
    );
    refused(&[Tensor::from_slice(&[1, 32], &[0f32; 32]).unwrap()], "is tensor<1x32xf32>");
    assert_eq!(program.run(&[counting_from(0.)]).unwrap(), [counting_from(2.)]);
}

#[test]
fn sim_does_not_let_a_call_see_what_the_last_one_left() {
    for stale in [output(), slot(1)] {
        let then = vec![copy(input(), stale.clone())];
        let only_if_small = Step::If { condition: slot(0).into(), then, otherwise: Vec::new() };
        let mut steps = vec![first_is_below_ten(input(), slot(0)), only_if_small];
        if stale.buffer == Buffer::Workspace {
            steps.push(add_one(stale, output()));
        }
        let mut program = on_sim(with_program(steps));
        program.run(&[counting_from(0.)]).unwrap();
        assert_error(program.run(&[counting_from(10.)]), ErrorKind::Fault, "never written");
    }
}

#[test]
fn sim_holds_a_kernel_to_its_bindings() {
    let (mut short, mut read_only) = (add_two(), add_two());
    short.manifest.kernels[0].bindings[2].bytes = Size::Fixed(BYTES - 4);
    read_only.manifest.kernels[0].bindings[2].access = Access::Read;
    for parts in [short, read_only] {
        let result = on_sim(parts).run(&[counting_from(0.)]);
        assert_error(result, ErrorKind::Fault, "kernels.ptx: kernel add, PTX line 23");
    }
}

#[test]
fn sim_refuses_other_languages() {
    let mut parts = add_two();
    parts.manifest.target = "opencl".into();
    let words = "sim cannot run a bundle of opencl code";
    assert_error(Device::sim().load(&parts.bundle()), ErrorKind::Unavailable, words);
}

#[test]
fn the_profile_sums_one_call_by_kernel_and_line() {
    let mut program = on_sim(count_to_ten());
    program.profile(&[counting_from(0.)]).unwrap();
    let (outputs, profile) = program.profile(&[counting_from(7.)]).unwrap();
    assert_eq!(outputs, [counting_from(10.)]);

    let [add, below_ten] = &profile.kernels[..] else { panic!("{profile:?}") };
    assert_eq!((add.launches, below_ten.launches, profile.launches), (3, 4, 7));
    assert_eq!(add.totals.global_bytes_read, 3 * 2 * BYTES);
    let lines: Vec<_> = add.lines.iter().map(|line| (line.line, line.executions)).collect();
    assert_eq!(lines, [(20, 3), (21, 3), (23, 3)]);
    assert_eq!(add.lines[2].counters.global_bytes_written, 3 * BYTES);
    assert_eq!(profile.copied_bytes, 5 * BYTES);
    assert_eq!(profile.totals.global_bytes_written, 3 * BYTES + 4 + 5 * BYTES);
}
