//! What is recorded, how often, and with which barriers.

use std::time::Duration;

use tosac_runtime::manifest::{Condition, Step};
use tosac_runtime::{Device, ErrorKind};

use super::shaders::*;
use super::{Lavapipe, counts, on_lavapipe, with_vulkan};
use crate::assert_error;
use crate::samples::*;

#[test]
fn launches_are_recorded_once_and_replayed() {
    on_lavapipe(|device| {
        let mut program = device.load(&in_spirv(add_two()).bundle()).unwrap();
        for start in [0., 5., 9.] {
            assert_eq!(program.run(&[counting_from(start)]).unwrap(), [counting_from(start + 2.)]);
        }
        let times = program.bench(&[counting_from(0.)], 2, 300).unwrap();
        assert!(times.len() == 300 && times.iter().sum::<Duration>() > Duration::ZERO);
        assert_eq!(counts().dispatches, 2);
    });
}

#[test]
fn barriers_stand_only_between_steps_that_depend_on_each_other() {
    let (a, b, c) = (|| slot(0), || slot(1), || slot(2));
    let fill = |to| add_one(input(), to);
    on_lavapipe(|device| {
        for (name, steps, barriers) in [
            ("shared reads", vec![fill(a()), fill(b()), copy(input(), c()), fill(output())], 0),
            (
                "one wait for two",
                vec![fill(a()), fill(b()), add_one(a(), c()), add_one(b(), output())],
                1,
            ),
            ("a chain", vec![fill(a()), copy(a(), b()), add_one(b(), output())], 2),
            ("two writes", vec![fill(output()), copy(input(), output())], 1),
            ("a write after a read", vec![add_one(a(), output()), fill(b()), fill(a())], 1),
        ] {
            let mut program = device.load(&in_spirv(with_program(steps)).bundle()).unwrap();
            // `bench` fetches no results, which would add to the count.
            let before = counts().barriers;
            program.bench(&[counting_from(0.)], 1, 0).unwrap();
            assert_eq!(counts().barriers - before, barriers, "{name}");
        }
    });
}

#[test]
fn the_layer_notices_a_missing_barrier() {
    with_vulkan(Lavapipe::Newer, &[("SPY_DROP_BARRIERS", "1")], || {
        let mut program = Device::vulkan(0).unwrap().load(&in_spirv(add_two()).bundle()).unwrap();
        assert_error(program.run(&[counting_from(0.)]), ErrorKind::Fault, "SYNC-HAZARD");
    });
}

#[test]
fn the_rounds_of_a_loop_that_waits_share_one_recording() {
    on_lavapipe(|device| {
        let mut program = device.load(&in_spirv(count_to_ten()).bundle()).unwrap();
        assert_eq!(program.run(&[counting_from(-200.)]).unwrap(), [counting_from(10.)]);
        assert_eq!(counts().dispatches, 3);
        assert_eq!(counts().recordings, 3 + 3, "three transfers, the start, a round and the end");
    });
}

#[test]
fn a_long_loop_with_its_counter_as_a_parameter_replays_in_bounded_memory() {
    on_lavapipe(|device| {
        let block = "layout(std140, binding = 2) uniform Block { int round; };";
        let mut parts = map("vulkan1.1", block, "x[i] + float(round)");
        parts.manifest.kernels[0].parameters = vec![size("r0")];
        shader(&mut parts).parameter_block = Some(named("block", 2));
        let body = vec![launch(0, vec![output(), slot(0)]), copy(slot(0), output())];
        let condition = Condition::NotNegative(size("3999 - r0"));
        let rounds = Step::While {
            kind: Default::default(),
            counter: Some(0),
            before: Vec::new(),
            condition,
            body,
        };
        parts.manifest.program = vec![copy(input(), output()), rounds];
        let mut program = device.load(&parts.bundle()).unwrap();
        for _ in 0..2 {
            let sum = 3999. * 2000.;
            assert_eq!(program.run(&[counting_from(0.)]).unwrap(), [counting_from(sum)]);
            assert_eq!(counts().live_pools, 3, "the first, the middle and the last batch");
        }
        assert!(counts().dispatches < 1600, "{:?}", counts());
    });
}

#[test]
fn new_sizes_build_no_pipeline_and_few_recordings_are_kept() {
    let source = format!(
        "layout(local_size_x = 32) in; {X_AND_Y}
        layout(std140, binding = 2) uniform Block {{ int n; }};
        void main() {{ int i = int(gl_GlobalInvocationID.x); if (i < n) y[i] = x[n - 1 - i]; }}"
    );
    on_lavapipe(|device| {
        let mut parts = unary("vulkan1.1", "arg0[0]", &source);
        parts.manifest.kernels[0].parameters = vec![size("arg0[0]")];
        shader(&mut parts).parameter_block = Some(named("block", 2));
        let mut program = device.load(&parts.bundle()).unwrap();
        for n in (1..100).rev().chain([5000, 99]) {
            assert_eq!(program.run(&[floats(n, |i| i)]).unwrap(), [floats(n, |i| n - 1 - i)]);
            assert!(counts().live_pools <= 64, "{:?}", counts());
        }
        assert_eq!(counts().pipelines_built, 1);
    });
}
