use tosac_runtime::manifest::{Buffer, Size, Step, TensorType};
use tosac_runtime::{ElementType, ErrorKind};

use crate::assert_error;
use crate::samples::*;

#[track_caller]
fn refused(alter: impl FnOnce(&mut Parts), words: &str) {
    let mut parts = add_two();
    alter(&mut parts);
    assert_error(parts.join(), ErrorKind::Bundle, words);
}

#[track_caller]
fn step_refused(step: Step, words: &str) {
    refused(|parts| parts.manifest.program.push(step), words);
}

#[test]
fn another_format_version_is_refused() {
    refused(|parts| parts.manifest.format_version = 3, "version 3");
}

#[test]
fn indices_must_exist() {
    step_refused(launch(2, vec![]), "there is no kernel 2");
    step_refused(copy(at(Buffer::Input(1), 0), output()), "there is no input 1");
    step_refused(copy(at(Buffer::Weight(1), 0), output()), "there is no weight 1");
    step_refused(copy(input(), at(Buffer::Output(1), 0)), "there is no output 1");
}

#[test]
fn a_launch_must_fit_its_kernel() {
    step_refused(launch(0, vec![input()]), "add has 3 bindings, but is launched with 1");
    let grid = [1 << 32, 1, 1].map(Size::Fixed);
    step_refused(Step::Launch { kernel: 1, grid, operands: vec![input(), slot(0)] }, "32 bits");
    refused(|parts| parts.manifest.kernels[0].workgroup_size[1] = 0, "empty workgroup");
}

#[test]
fn operands_stay_inside_their_buffers() {
    let words = "operand 0 of add: 128 bytes at offset 4 reach past the 128 bytes of input 0";
    step_refused(add_one(at(Buffer::Input(0), 4), output()), words);
    step_refused(add_one(input(), slot(3)), "past the 768 bytes of the workspace");
    step_refused(copy(at(Buffer::Input(0), u64::MAX), output()), "reach past");
}

#[test]
fn operands_are_aligned() {
    step_refused(add_one(at(Buffer::Input(0), 2), output()), "not a multiple of 4");
    step_refused(add_one(input(), at(Buffer::Workspace, 128)), "not a multiple of 256");
}

#[test]
fn inputs_and_weights_are_never_written() {
    step_refused(add_one(slot(0), input()), "input 0 must not be written");
    step_refused(copy(slot(0), at(Buffer::Weight(0), 0)), "weight 0 must not be written");
}

#[test]
fn a_copy_does_not_overlap_itself() {
    let half =
        |to| Step::Copy { from: output(), to: at(Buffer::Output(0), to), bytes: Size::Fixed(64) };
    step_refused(half(63), "overlap");
    assert_eq!(with_program(vec![half(64)]).bundle().manifest().launch_count(), 1);
}

#[test]
fn every_part_of_a_loop_or_branch_is_checked() {
    let (bad, none) = (|| vec![launch(9, vec![])], Vec::new);
    step_refused(
        Step::While {
            kind: Default::default(),
            counter: None,
            before: bad(),
            condition: slot(0).into(),
            body: none(),
        },
        "no kernel 9",
    );
    step_refused(
        Step::While {
            kind: Default::default(),
            counter: None,
            before: none(),
            condition: slot(0).into(),
            body: bad(),
        },
        "no kernel 9",
    );
    step_refused(
        Step::If { condition: slot(0).into(), then: bad(), otherwise: none() },
        "no kernel 9",
    );
    step_refused(
        Step::If { condition: slot(0).into(), then: none(), otherwise: bad() },
        "no kernel 9",
    );
    step_refused(
        Step::If { condition: slot(3).into(), then: none(), otherwise: none() },
        "a condition",
    );
    assert_error(nested(33).join(), ErrorKind::Bundle, "more than 32 deep");
}

#[test]
fn code_files_have_plain_names() {
    for name in ["", "..", "../a.ptx", "/a.ptx", "a/b.ptx", "a\\b.ptx", "C:a", "Manifest.json"] {
        refused(|parts| _ = parts.code.insert(name.into(), vec![]), "cannot name a code file");
    }
    refused(|parts| parts.code.clear(), "kernel add is in \"kernels.ptx\", which is missing");
}

#[test]
fn each_weight_has_its_own_name() {
    refused(|parts| parts.weights.clear(), "names 1 weights, but there are 0");
    refused(|parts| parts.manifest.weights.push("ones".into()), "two weights are named");
    refused(|parts| parts.manifest.weights[0] = "__metadata__".into(), "cannot name a weight");
}

#[test]
fn sizes_do_not_overflow() {
    let huge = TensorType::fixed(ElementType::F32, &[1 << 62]);
    refused(|parts| parts.manifest.outputs.push(huge), "overflows");
}

#[test]
fn a_site_in_a_loop_counts_once() {
    assert_eq!(count_to_ten().manifest.launch_count(), 5);
}
