use tosac_runtime::manifest::{Buffer, Condition, Requirement, Size, Step, TensorType};
use tosac_runtime::{Bundle, Device, ElementType, ErrorKind, Tensor};

use crate::assert_error;
use crate::samples::*;

pub fn size(text: &str) -> Size {
    text.parse().unwrap()
}

/// Copies the second half of an input of even length to the output, through the workspace.
fn second_half() -> Parts {
    let vector = |length| TensorType { element: ElementType::F32, shape: vec![size(length)] };
    let (half, mut from) = (size("2 * arg0[0]"), input());
    from.offset = half.clone();
    let mut parts = nothing();
    parts.manifest.inputs = vec![vector("arg0[0]")];
    parts.manifest.outputs = vec![vector("floordiv(arg0[0], 2)")];
    let holds = size("2 * floordiv(arg0[0], 2) - arg0[0]");
    parts.manifest.requirements = vec![Requirement { holds, otherwise: "it is odd".into() }];
    parts.manifest.workspace_bytes = half.clone();
    parts.manifest.program = vec![
        Step::Copy { from, to: slot(0), bytes: half.clone() },
        Step::Copy { from: slot(0), to: output(), bytes: half },
    ];
    parts
}

fn counting(range: std::ops::Range<u16>) -> Tensor {
    let values: Vec<f32> = range.map(f32::from).collect();
    Tensor::from_slice(&[values.len() as u64], &values).unwrap()
}

/// One loaded program serves sizes that grow and shrink, and survives a refusal.
pub fn check_dynamic_shapes(device: &Device, bundle: &dyn Fn(Parts) -> Bundle) {
    let mut program = device.load(&bundle(second_half())).unwrap();
    for length in [0, 6, 1000, 2, 0, 1000, 4000] {
        let words = "dimension 0 of input 0 is 7: it is odd";
        assert_error(program.run(&[counting(0..7)]), ErrorKind::Tensor, words);
        assert_eq!(program.run(&[counting(0..length)]).unwrap(), [counting(length / 2..length)]);
    }
}

#[test]
fn a_dynamic_bundle_is_saved_and_loaded_whole() {
    let (bundle, dir) = (second_half().bundle(), tempfile::tempdir().unwrap());
    bundle.save(dir.path().join("bundle")).unwrap();
    assert_eq!(Bundle::load(dir.path().join("bundle")).unwrap(), bundle);
}

#[test]
fn dynamic_sizes_that_leave_their_buffers_are_refused_before_anything_runs() {
    let refused = |workspace: &str, words| {
        let mut parts = second_half();
        parts.manifest.workspace_bytes = size(workspace);
        let mut program = Device::sim().load(&parts.bundle()).unwrap();
        assert_error(program.run(&[counting(0..8)]), ErrorKind::Bundle, words);
    };
    refused("arg0[0]", "reach past the 8 bytes of the workspace");
    for no_value in
        ["arg0[1]", "r0", "1 - arg0[0]", "floordiv(1, arg0[0] - 9)", "exp2(50 * arg0[0])"]
    {
        refused(no_value, "is no count");
    }
}

#[test]
fn sizes_print_as_they_are_read() {
    for text in
        ["7", "-r1 + 2 * arg3[10] - 5", "(r0 + 1) * (-2)", "min(1, max(log2(2), extent(r0)))"]
    {
        assert_eq!(size(text).to_string(), text);
    }
    let deep = format!("{}1{}", "(".repeat(100_000), ")".repeat(100_000));
    for text in ["", "1 +", "arg0", "min(1)", "2 3", "99999999999999999999", &deep] {
        assert_error(text.parse::<Size>(), ErrorKind::Bundle, "is not a size");
    }
}

/// Adds one in each round while `condition` is not negative. Register 1 is the input's fourth byte.
pub fn counted_loop(condition: &str) -> Parts {
    let rounds = Step::While {
        kind: Default::default(),
        counter: Some(0),
        before: Vec::new(),
        condition: Condition::NotNegative(size(condition)),
        body: vec![add_one(output(), slot(0)), copy(slot(0), output())],
    };
    let read = Step::Read { from: at(Buffer::Input(0), 3), element: ElementType::I8, register: 1 };
    with_program(vec![copy(input(), output()), read, rounds])
}

#[test]
fn the_host_counts_rounds_against_what_it_has_read() {
    // The top byte of -2.0 is -64.
    let mut program = Device::sim().load(&counted_loop("-r1 - r0 - 1").bundle()).unwrap();
    assert_eq!(program.run(&[counting_from(-2.)]).unwrap(), [counting_from(62.)]);
}

#[test]
fn an_endless_loop_is_interrupted_from_another_thread_and_the_program_lives_on() {
    // It never ends if the first element is positive, and never starts if that is negative.
    let mut program = Device::sim().load(&counted_loop("r1").bundle()).unwrap();
    let interrupter = program.interrupter();
    let stopper = std::thread::spawn(move || {
        std::thread::sleep(std::time::Duration::from_millis(50));
        interrupter.interrupt();
    });
    assert_error(program.run(&[counting_from(1.)]), ErrorKind::Interrupted, "rounds of a loop");
    stopper.join().unwrap();
    assert_eq!(program.run(&[counting_from(-2.)]).unwrap(), [counting_from(-2.)]);
}

#[test]
fn a_product_in_a_product_keeps_its_brackets() {
    assert_eq!(size("5*6*(6*5)").to_string(), "5 * 6 * (6 * 5)");
}
